#include "status/time_use.hpp"

#include <gmock/gmock.h>

#include "preload/calls.hpp"
#include "support/alerts_of.hpp"

namespace rankbar::detail {
namespace {

TimeUse time_use_until(double end, double tick, VirtualJob& job, TimeUseMeter& meter) {
  RankLocations locations;
  for (int rank = 0; rank < job.ranks(); ++rank)
    locations.set(rank, "n" + std::to_string(rank / 4), 1);
  TimeUse use;
  job.run_until(end, tick, [&] {
    Status status;
    status.elapsed = job.time();
    status.ranks = job.ranks();
    use = meter.update(status, {job.merged(), job.labels(), locations, job.ranks()}, {}, {});
  });
  return use;
}

TEST(TimeUse, OneSlowRankOfTenThousandShowsInItsBandAndIsChargedWithTheOthersTime) {
  VirtualJob job(10'000, [](int rank, RankSample& sample) {
    const double end = rank == 6400 ? 20 : 5;
    sample.bars = {
        VirtualJob::bar({.total = 200,
                         .added = std::min<Count>(200, items_by(sample.time, 200 / end)),
                         .ended_at = sample.time >= end ? std::optional(end) : std::nullopt})};
  });
  TimeUseMeter meter(2);
  std::vector<std::optional<double>> ratios(32, 1.0);
  ratios[20] = 4;
  EXPECT_EQ(time_use_until(4, 1, job, meter).slowness, ratios);
  EXPECT_NEAR(time_use_until(10, 1, job, meter).slowness.at(20).value(), 4, 0.1);  // now alone
  const TimeUse use = time_use_until(21, 1, job, meter);
  const Loss& loss = use.losses.at(loss_finished_early);
  EXPECT_EQ(loss.core_seconds, 2 * 9'999 * 15);
  EXPECT_EQ(loss.ranks.at(0).rank, 6400);
  EXPECT_THAT(loss.hosts, testing::ElementsAre(std::pair("n1600", loss.core_seconds)));
  EXPECT_FALSE(use.losses.contains(loss_waiting));
}

TEST(TimeUse, ABarsTimeCoversAllItsPassesEvenThoseBetweenTwoViews) {
  for (const double pass_time : {0.25, 10.0}) {
    VirtualJob job(1, [&](int /*rank*/, RankSample& sample) {
      const auto passes = static_cast<Count>(sample.time / pass_time);
      const double opened_at = static_cast<double>(passes) * pass_time;
      sample.bars = {VirtualJob::bar({.pass = passes + 1, .opened_at = opened_at})};
      if (passes > 0)
        sample.bars[0].previous = {
            .pass = passes, .opened_at = opened_at - pass_time, .ended_at = opened_at};
    });
    TimeUseMeter meter(1);
    EXPECT_NEAR(time_use_until(95, 1, job, meter).bars.at("work"), 95, 0.01);
  }
}

TEST(TimeUse, TheCourseAddsUpToTheElapsedTimeAndASuspensionIsNoProgress) {
  // The first step ends after 10 s. From 30 s to 50 s the job is suspended.
  VirtualJob job(1, [](int /*rank*/, RankSample& sample) {
    const double running = sample.time - std::clamp(sample.time - 30, 0.0, 20.0);
    sample.bars = {steps(items_by(std::max(0.0, running - 9), 1))};
  });
  TimeUseMeter meter(1);
  Course course;
  job.run_until(70, 1, [&] {
    if (job.time() > 30 && job.time() < 50) return;
    Status status;
    status.elapsed = job.time();
    status.ranks = 1;
    BarStatus& bar = status.bars.emplace_back();
    bar.name = "work";
    bar.count =
        value_in<BarRecord>(job.merged(), key_of(NameKind::bar, "work")).latest.counts.count;
    const RankLocations locations;
    const TimeUse use = meter.update(status, {job.merged(), job.labels(), locations, 1}, {}, {},
                                     job.time() >= 50 ? 20 : 0);
    course = use.course.value();
    EXPECT_NEAR(course.start_up + course.steps + course.suspended + course.ending, job.time(),
                1e-9);
  });
  EXPECT_NEAR(course.start_up, 10, 1);
  EXPECT_EQ(course.suspended, 20);
  EXPECT_NEAR(course.steps, 40, 1);
}

TEST(TimeUse, APhasesTimeIsTheMeanOverTheRanks) {
  VirtualJob job(3, [&](int rank, RankSample& sample) {
    mark_phases(job, sample, {"", "load"}, sample.time < (rank == 1 ? 18 : 6) ? 1 : 0);
  });
  TimeUseMeter meter(1);
  EXPECT_NEAR(time_use_until(18, 0.05, job, meter).phases.at("load"), (6 + 18 + 6) / 3.0, 0.2);
}

TEST(TimeUse, WaitingInMpiIsChargedToTheRankThatTheOthersWaitFor) {
  VirtualJob job(2, [](int rank, RankSample& sample) {
    const Count tick = items_by(sample.time, 20);
    const bool waits = rank == 0 && tick % 4 != 0;
    sample.waits = {.call = waits ? call_number("MPI_Barrier") : 0,
                    .completed = static_cast<std::uint64_t>(tick),
                    .waited = waits ? 1.0 : 0.0};
  });
  TimeUseMeter meter(8);
  const Loss loss = time_use_until(100, 0.05, job, meter).losses.at(loss_waiting);
  EXPECT_NEAR(loss.core_seconds, 8 * 75, 8);
  EXPECT_THAT(loss.ranks, testing::ElementsAre(
                              testing::FieldsAre(1, "n0", testing::Gt(0.9 * loss.core_seconds))));
}

TEST(TimeUse, BandsCoverEachRankOnce) {
  for (const int ranks : {1, 5, 32, 33, 1000}) {
    for (int rank = 0; rank < ranks; ++rank) {
      const int band = UsageRecord::band_of(rank, ranks);
      EXPECT_LE(UsageRecord::first_rank_in(band, ranks), rank);
      EXPECT_GT(UsageRecord::first_rank_in(band + 1, ranks), rank);
    }
  }
}

}  // namespace
}  // namespace rankbar::detail
