#include <gtest/gtest.h>

#include "support/virtual_job.hpp"

namespace rankbar::detail {
namespace {

void expect_within_5_percent(std::optional<double> value, double expected) {
  ASSERT_TRUE(value.has_value());
  EXPECT_NEAR(*value, expected, 0.05 * expected);
}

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
  const RankedMost slow =
      job.merged().of<BarRecord>().begin()->second.value.latest.forecast.peaks.slow;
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
    samples = job.name(Named::counter, "samples", key_of(Named::bar, "work"));
    job.run_until(20);
    const BarStatus bar = job.first_bar();
    EXPECT_EQ(bar.count, 200);
    expect_within_5_percent(bar.rate, 10);
    expect_within_5_percent(bar.eta, 80);
    expect_within_5_percent(bar.counters.at("samples").rate, 320.0 * ranks);
  }
}

TEST(Eta, ASourceGivesAStreamALengthAndAnEta) {
  for (const Work work : {Work::shard, Work::queue}) {
    VirtualJob job(4, [=](int /*rank*/, RankSample& sample) {
      sample.bars = {VirtualJob::bar({.work = work,
                                      .source = work == Work::queue ? 400e6 : 100e6,
                                      .added = items_by(sample.time, 625),
                                      .covered = sample.time * 2.5e6})};
    });
    job.run_until(10);
    const BarStatus bar = job.first_bar();
    EXPECT_EQ(bar.count, 25000);
    EXPECT_TRUE(bar.estimated);
    expect_within_5_percent(bar.total, 100000);
    expect_within_5_percent(bar.eta, 30);
  }
}

TEST(Eta, ATotalThatOnlySomeRanksKnowIsMarkedAsEstimated) {
  VirtualJob job(4, [](int rank, RankSample& sample) {
    sample.bars = {VirtualJob::bar({.total = rank < 2 ? std::optional<Count>(100) : std::nullopt,
                                    .added = items_by(sample.time, 10)})};
  });
  job.run_until(5);
  EXPECT_TRUE(job.first_bar().estimated);
  EXPECT_EQ(job.first_bar().total, 400);
  expect_within_5_percent(job.first_bar().eta, 5);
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

}  // namespace
}  // namespace rankbar::detail
