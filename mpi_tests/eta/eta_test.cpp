#include <gtest/gtest.h>

#include "support/eta_jobs.hpp"

namespace rankbar::detail {
namespace {

VirtualJob three_fast_ranks_and_a_slow_one(Work work, Count total) {
  return {4, [=](int rank, RankSample& sample) {
            sample.bars = {VirtualJob::bar(
                {.work = work, .total = total, .added = items_by(sample.time, rank < 3 ? 10 : 2)})};
          }};
}

TEST(Eta, TheSlowestShardSetsItAndIsNamed) {
  VirtualJob job = three_fast_ranks_and_a_slow_one(Work::shard, 100);
  job.run_until(5);
  expect_within_5_percent(job.first_bar().eta, 45);
  const RankedMost slow = merged_pass(job).forecast.peaks.slow;
  ASSERT_TRUE(slow);
  EXPECT_EQ(slow.rank(), 3);
  EXPECT_NEAR(slow.note(), 5, 0.5);
}

TEST(Eta, AQueueEndsAtTheSummedRate) {
  VirtualJob job = three_fast_ranks_and_a_slow_one(Work::queue, 400);
  job.run_until(5);
  EXPECT_EQ(job.first_bar().count, 160);
  expect_within_5_percent(job.first_bar().eta, 7.5);
}

TEST(Eta, MoreLockstepRanksRaiseTheSampleRateAndLeaveTheEta) {
  for (const int ranks : {1, 4}) {
    Key samples = 0;
    VirtualJob job(ranks, [&](int /*rank*/, RankSample& sample) {
      const Count steps = items_by(sample.time, 10);
      sample.bars = {VirtualJob::bar({.work = Work::lockstep,
                                      .total = 1000,
                                      .added = steps,
                                      .metrics = {{.key = samples, .count = 32 * steps}}})};
    });
    samples = job.name(NameKind::counter, "samples", key_of(NameKind::bar, "work"));
    job.run_until(20);
    const BarStatus bar = job.first_bar();
    EXPECT_EQ(bar.count, 200);
    expect_within_5_percent(bar.rate, 10);
    expect_within_5_percent(bar.eta, 80);
    expect_within_5_percent(bar.counters.at("samples").rate, 320.0 * ranks);
  }
}

TEST(Eta, AHugeTotalAtATinyRateStaysFinite) {
  VirtualJob job(1, [](int /*rank*/, RankSample& sample) {
    sample.bars = {VirtualJob::bar(
        {.total = 1'000'000'000'000'000'000, .added = items_by(sample.time, 1.0 / 3600)})};
  });
  job.run_until(36000, 4);
  expect_within_5_percent(job.first_bar().eta, 3.6e21);
}

TEST(Eta, ThereIsNonePastTheTotal) {
  VirtualJob job(1, [](int /*rank*/, RankSample& sample) {
    sample.bars = {VirtualJob::bar({.total = 100, .added = items_by(sample.time, 10)})};
  });
  job.run_until(12);
  EXPECT_EQ(job.first_bar().count, 120);
  EXPECT_EQ(job.first_bar().total, 100);
  EXPECT_FALSE(job.first_bar().eta);
}

TEST(Eta, AFirstStepThatCompilesDropsOut) {
  VirtualJob job = job_of(2, [](int, double time) {
    return PassSample{.work = Work::lockstep, .total = 1000, .added = items_by(time - 59, 1)};
  });
  job.run_until(61.8, 0.2, [&] { EXPECT_LT(job.first_bar().eta.value_or(0), 1100); });
  job.run_until(70);
  EXPECT_EQ(job.first_bar().count, 11);
  expect_within_5_percent(job.first_bar().eta, 989);
}

TEST(Eta, ASecondStepThatCompilesAgainDropsOut) {
  VirtualJob job = job_of(1, [](int, double time) {
    return PassSample{.total = 1000,
                      .added = time < 100 ? items_by(time, 1.0 / 50) : items_by(time - 98, 1)};
  });
  job.run_until(109);
  expect_within_5_percent(job.first_bar().eta, 989);
}

TEST(Eta, StepsThatComeInBurstsGiveTheirMeanPace) {
  // A loader hands over sixteen batches every eight seconds, which are used up in less than two.
  VirtualJob job = job_of(1, [](int, double time) {
    return PassSample{.total = 4000,
                      .added = 16 * items_by(time, 1.0 / 8) +
                               std::min<Count>(16, items_by(std::fmod(time + 1e-6, 8), 10))};
  });
  job.run_until(200);
  job.run_until(1800, 0.2,
                [&] { expect_within_5_percent(job.first_bar().eta, 1994 - job.time()); });
}

TEST(Eta, ALongFirstStepGivesOneBeforeTheSecondEnds) {
  VirtualJob job = job_of(
      1, [](int, double time) { return PassSample{.total = 10, .added = items_by(time, 0.01)}; });
  job.run_until(99);
  EXPECT_FALSE(job.first_bar().eta);
  job.run_until(150);
  expect_within_5_percent(job.first_bar().eta, 850);
}

TEST(Eta, ItemsDoneBeforeAResumeAreNotSpeed) {
  for (const Work work : {Work::shard, Work::queue, Work::lockstep}) {
    VirtualJob job = job_of(1, [=](int, double time) {
      return PassSample{.work = work, .total = 10000, .initial = 6000, .added = items_by(time, 2)};
    });
    job.run_until(30);
    expect_within_5_percent(job.first_bar().rate, 2);
    expect_within_5_percent(job.first_bar().eta, 1970);
  }
}

TEST(Eta, ARankThatHasNotStartedIsTakenToBeLikeTheOthers) {
  VirtualJob job = job_of(4, [](int rank, double time) {
    return PassSample{.total = 1000, .added = rank == 2 ? 0 : items_by(time, 10)};
  });
  job.run_until(20);
  EXPECT_GE(job.first_bar().eta, 100);
  EXPECT_LE(job.first_bar().eta, 115);
  EXPECT_EQ(merged_pass(job).forecast.peaks.last.rank(), 2);
  EXPECT_FALSE(merged_pass(job).forecast.peaks.slow);
}

TEST(Eta, AChangeOfSpeedIsFollowed) {
  for (const double later : {0.6, 1.6}) {
    VirtualJob job = job_of(1, [=](int, double time) {
      return PassSample{
          .total = 10000,
          .added = items_by(std::min(time, 300.0) + later * std::max(0.0, time - 300), 10)};
    });
    job.run_until(360);
    expect_within_5_percent(job.first_bar().eta, 700 / later - 60);
  }
}

TEST(Eta, ADriftIsFollowedAndWidensTheRange) {
  // Item n is done at n + n^2 / 2000, so the cost doubles over the job, which ends at 1500 s.
  VirtualJob job = job_of(1, [](int, double time) {
    return PassSample{.total = 1000, .added = items_by(std::sqrt(1e6 + 2000 * time) - 1000, 1)};
  });
  job.run_until(600);
  expect_within_5_percent(job.first_bar().eta, 900);
  EXPECT_LT(job.first_bar().eta_low, 850);
  EXPECT_GT(job.first_bar().eta_high, 950);
}

TEST(Eta, AJobOfAWeekIsEstimatedLikeAJobOfAMinute) {
  const auto share_left = [](double duration) {
    VirtualJob job = job_of(1, [=, items = NoisyItems(1, 2000, 0.5, duration / 2000)](
                                   int, double time) mutable { return items.at(time); });
    job.run_until(duration / 3, duration / 600);
    return job.first_bar().eta.value_or(0) / duration;
  };
  expect_within_5_percent(share_left(60), NoisyItems(1, 2000, 0.5, 1.0 / 2000).end() - 1.0 / 3);
  EXPECT_NEAR(share_left(7 * 86400), share_left(60), 0.002);
}

TEST(Eta, UnevenSamplesDoNotDisturbIt) {
  VirtualJob job = job_of(
      1, [](int, double time) { return PassSample{.total = 3000, .added = items_by(time, 7)}; });
  for (int second = 1; second <= 100; ++second) job.run_until(second, second % 3 == 0 ? 0.04 : 0.2);
  expect_within_5_percent(job.first_bar().eta, 3000.0 / 7 - 100);
}

TEST(Eta, NoSampleMakesItNegativeInfiniteOrNan) {
  constexpr std::array<Count, 6> counts{0, 1, 7, 1000, 1'000'000'000'000'000'000, max_count};
  constexpr std::array<double, 8> reals{0, 1e-300, 0.5, 3, 1e9, 1e300, INFINITY, NAN};
  int answers = 0;
  for (unsigned seed = 0; seed < 600; ++seed) {
    std::mt19937 random(seed);
    const auto any = [&](const auto& values) { return values[random() % values.size()]; };
    BarSample bar = VirtualJob::bar({.pass = 2,
                                     .work = static_cast<Work>(seed % 3),
                                     .initial = seed % 5 == 0 ? any(counts) : 0});
    if (random() % 2 == 0) bar.latest.total = any(counts);
    if (random() % 2 == 0) bar.latest.source = any(reals);
    if (random() % 2 == 0)
      bar.previous = {.added = any(counts), .opened_at = -any(std::array{0.0, 9.0}), .ended_at = 0};
    const double stride = any(reals);
    VirtualJob job(3, [&](int /*rank*/, RankSample& sample) {
      const bool wild = seed % 4 == 0 && random() % 8 == 0;
      bar.latest.added = wild ? any(counts) : items_by(sample.time, 9) - items_by(sample.time, 4);
      bar.latest.covered = wild ? any(reals) : stride * std::floor(sample.time * (seed % 7));
      sample.bars = {bar};
    });
    job.run_until(12, 0.2, [&] {
      const BarStatus status = job.first_bar();
      if (!status.eta) return;
      ++answers;
      EXPECT_TRUE(0 <= status.eta_low && status.eta_low <= status.eta &&
                  status.eta <= status.eta_high && status.eta_high < INFINITY)
          << "seed " << seed;
    });
  }
  EXPECT_GT(answers, 5000);
}

}  // namespace
}  // namespace rankbar::detail
