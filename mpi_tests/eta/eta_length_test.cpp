#include <gtest/gtest.h>

#include "support/eta_jobs.hpp"

namespace rankbar::detail {
namespace {

TEST(EtaLength, ASourceGivesAStreamALengthAndAnEta) {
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

/// The bytes in the first `files` of a rank's 1,000. Sizes come in runs, and rank 0's last file is
/// larger than all the others together.
double bytes_in(int rank, Count files) {
  double bytes = rank == 0 && files == 1000 ? 1e6 : 0;
  for (Count file = 0; file < files; ++file) bytes += (file / 40 + rank) % 4 == 0 ? 100 : 1;
  return bytes;
}

TEST(EtaLength, BytesDoNotMisleadWhereTheCostIsPerFile) {
  for (const auto total : {std::optional<Count>(1000), std::optional<Count>()}) {
    VirtualJob job = job_of(8, [=](int rank, double time) {
      const Count files = items_by(time, 10);
      return PassSample{.total = total,
                        .source = bytes_in(rank, 1000),
                        .added = files,
                        .covered = bytes_in(rank, files)};
    });
    job.run_until(30);
    double error = 0;
    double rounds = 0;
    job.run_until(80, 0.2, [&] {
      error += std::abs(job.first_bar().eta.value_or(-1) / (100 - job.time()) - 1);
      ++rounds;
    });
    EXPECT_LT(error / rounds, total ? 0.05 : 0.25);
  }
}

TEST(EtaLength, ATotalDoesNotMisleadWhereTheCostIsPerByte) {
  // Files grow, so half of them are done after a quarter of the time.
  VirtualJob job = job_of(4, [](int, double time) {
    return PassSample{.total = 10000,
                      .source = 100e6,
                      .added = items_by(std::sqrt(time), 1000),
                      .covered = time * 1e6};
  });
  job.run_until(25);
  expect_within_5_percent(job.first_bar().eta, 75);
}

TEST(EtaLength, ATotalThatOnlySomeRanksKnowIsMarkedAsEstimated) {
  VirtualJob job(4, [](int rank, RankSample& sample) {
    sample.bars = {VirtualJob::bar({.total = rank < 2 ? std::optional<Count>(100) : std::nullopt,
                                    .added = items_by(sample.time, 10)})};
  });
  job.run_until(5);
  EXPECT_TRUE(job.first_bar().estimated);
  EXPECT_EQ(job.first_bar().total, 400);
  expect_within_5_percent(job.first_bar().eta, 5);
}

TEST(EtaLength, TheShardInFlightIsCountedIn) {
  for (const Work work : {Work::shard, Work::queue}) {
    // Each rank has ten shards of 200 items, and covers one as it ends.
    VirtualJob job = job_of(4, [=](int, double time) {
      return PassSample{.work = work,
                        .source = work == Work::queue ? 40 : 10,
                        .added = items_by(time, 10),
                        .covered = std::floor(time / 20 + 1e-6)};
    });
    job.run_until(19);
    EXPECT_FALSE(job.first_bar().eta);
    job.run_until(40);
    job.run_until(150, 0.2, [&] {
      expect_within_5_percent(job.first_bar().total, 8000);
      expect_within_5_percent(job.first_bar().eta, 200 - job.time());
    });
  }
}

TEST(EtaLength, ARankInItsFirstShardBorrowsTheOthersShardSize) {
  VirtualJob job = job_of(4, [](int rank, double time) {
    const double shards = time / (rank == 0 ? 100 : 10);
    return PassSample{
        .source = 10, .added = items_by(shards, 200), .covered = std::floor(shards + 1e-6)};
  });
  job.run_until(60);
  expect_within_5_percent(job.first_bar().total, 8000);
  expect_within_5_percent(job.first_bar().eta, 940);
}

TEST(EtaLength, ARankThatHasNotStartedBorrowsWhateverUnitTheOthersUse) {
  for (const bool shards : {false, true}) {
    for (const auto total : {std::optional<Count>(), std::optional<Count>(2000)}) {
      VirtualJob job = job_of(4, [=](int rank, double time) {
        const double covered = rank == 0 ? 0 : time / 20;
        return PassSample{.total = total,
                          .source = 10,
                          .added = items_by(covered, 200),
                          .covered = shards ? std::floor(covered + 1e-6) : covered};
      });
      job.run_until(70);
      expect_within_5_percent(job.first_bar().total, 8000);
      expect_within_5_percent(job.first_bar().eta, 200 + wait_after(70));
    }
  }
}

TEST(EtaLength, ACoordinatorThatNeverCountsDoesNotHoldUpTheEta) {
  VirtualJob job = job_of(4, [](int rank, double time) {
    return rank == 0 ? PassSample{} : PassSample{.total = 1000, .added = items_by(time, 10)};
  });
  job.run_until(60);
  EXPECT_EQ(job.first_bar().total, 3000);
  EXPECT_TRUE(job.first_bar().estimated);
  expect_within_5_percent(job.first_bar().eta, 40);
}

TEST(EtaLength, BytesSetTheEtaWhereItemsDifferInSize) {
  // 500 small items in the first 10 s, then 90 that are fifty times their size.
  VirtualJob job = job_of(1, [](int, double time) {
    return PassSample{
        .total = 590, .source = 1e8, .added = items_by(time, 50), .covered = time * 1e6};
  });
  job.run_until(9);
  expect_within_5_percent(job.first_bar().eta, 91);
}

TEST(EtaLength, WithNoEvidenceThereIsNoEtaUntilTheSecondPass) {
  for (const Work work : {Work::shard, Work::queue, Work::lockstep}) {
    VirtualJob job(2, [=](int /*rank*/, RankSample& sample) {
      const PassSample first{.work = work, .added = items_by(std::min(sample.time, 50.0), 10)};
      sample.bars = {VirtualJob::bar(first)};
      if (sample.time < 50) return;
      sample.bars = {VirtualJob::bar(
          {.pass = 2, .work = work, .added = items_by(sample.time - 50, 10), .opened_at = 50})};
      sample.bars[0].previous.emplace(first).ended_at = 50;
    });
    job.run_until(49);
    EXPECT_TRUE(job.first_bar().rate);
    EXPECT_FALSE(job.first_bar().total);
    EXPECT_FALSE(job.first_bar().eta);
    job.run_until(60);
    EXPECT_TRUE(job.first_bar().estimated);
    EXPECT_EQ(job.first_bar().total, work == Work::lockstep ? 500 : 1000);
    expect_within_5_percent(job.first_bar().eta, 40);
    job.run_until(130);  // far past the first pass, which is then no evidence
    EXPECT_FALSE(job.first_bar().eta);
  }
}

TEST(EtaLength, ThePreviousPassGivesAnEtaBeforeTheFirstItemUnlessItFailed) {
  for (const bool failed : {false, true}) {
    VirtualJob job(1, [=](int /*rank*/, RankSample& sample) {
      sample.bars = {VirtualJob::bar({.pass = 2})};
      sample.bars[0].previous = {.added = 10, .opened_at = -300, .ended_at = 0, .failed = failed};
    });
    job.run_until(10);
    EXPECT_NEAR(job.first_bar().eta.value_or(0), failed ? 0 : 290, 10);
  }
}

TEST(EtaLength, ARankThatWaitsJustPastItsSourceLeavesTheOthersEta) {
  VirtualJob job = job_of(2, [](int rank, double time) {
    const double worked = rank == 0 ? std::min(time, 10.0) : time;
    return PassSample{
        .source = rank == 0 ? 9.999 : 100, .added = items_by(worked, 10), .covered = worked};
  });
  job.run_until(40);
  expect_within_5_percent(job.first_bar().eta, 60);
}

TEST(EtaLength, ASourceThatIsEmptyOrOutrunIsNoEvidence) {
  for (const Work work : {Work::shard, Work::queue, Work::lockstep}) {
    for (const double source : {0.0, 5.0}) {
      VirtualJob job = job_of(1, [=](int, double time) {
        return PassSample{
            .work = work, .source = source, .added = items_by(time, 10), .covered = source * time};
      });
      job.run_until(10);
      EXPECT_FALSE(job.first_bar().total);
      EXPECT_FALSE(job.first_bar().eta);
    }
  }
}

}  // namespace
}  // namespace rankbar::detail
