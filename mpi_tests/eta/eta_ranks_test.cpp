#include <gtest/gtest.h>

#include <bit>

#include "eta/forecast.hpp"
#include "measure/bar_meter.hpp"
#include "support/eta_jobs.hpp"

namespace rankbar::detail {
namespace {

struct Outcome {
  double error = 0;  // mean, in percent of the job's duration
  int rounds = 0;
  int false_alarms = 0;  // rounds in which a healthy rank was called slow
  int detections = 0;    // rounds in which the slow rank was called slow
};

/// Runs ranks of 200 noisy items each, of which `slow_rank` takes three times as long. Bare
/// BarMeters are used, since 100,000 whole snapshots would take too much memory.
Outcome run_noisy(int ranks, double spread, int rounds, int slow_rank = -1, int seed = 0) {
  std::vector<NoisyItems> items;
  double end = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    end = std::max(
        end, items.emplace_back(seed * ranks + rank, 200, spread, rank == slow_rank ? 3 : 1).end());
  }
  std::vector<BarMeter> meters(items.size());
  BarRecord pool;
  Outcome outcome;
  for (int round = 1; round < rounds; ++round) {
    const double now = end * round / rounds;
    BarRecord merged;
    for (std::size_t rank = 0; rank < items.size(); ++rank) {
      meters[rank].observe(now, {.latest = items[rank].at(now)});
      merge(merged, meters[rank].share(now, pool, static_cast<int>(rank)));
    }
    pool = merged;
    if (const RankedMost slow = merged.latest.forecast.peaks.slow) {
      ++(slow.rank() == slow_rank ? outcome.detections : outcome.false_alarms);
    }
    if (round < rounds / 10) continue;
    ++outcome.rounds;
    outcome.error += 100 * std::abs(summarize(merged, ranks).eta.value_or(0) - (end - now)) / end;
  }
  outcome.error /= outcome.rounds;
  return outcome;
}

TEST(EtaRanks, AHundredThousandAreAsAccurateAsAThousandAndNoneIsCalledSlow) {
  const Outcome thousand = run_noisy(1000, 0.5, 40);
  const Outcome many = run_noisy(100'000, 0.5, 40);
  RecordProperty("error_at_1000", std::to_string(thousand.error));
  RecordProperty("error_at_100000", std::to_string(many.error));
  EXPECT_LT(thousand.error, 4);
  EXPECT_LT(many.error, thousand.error + 2);
  EXPECT_EQ(thousand.false_alarms + many.false_alarms, 0);
}

TEST(EtaRanks, NoRankOfAHealthyNoisyJobIsCalledSlow) {
  for (const int ranks : {2, 4, 64}) {
    for (int seed = 0; seed < 12; ++seed) {
      EXPECT_EQ(run_noisy(ranks, 0.5 + 0.5 * (seed % 3), 200, -1, seed).false_alarms, 0)
          << ranks << " ranks, seed " << seed;
    }
  }
}

TEST(EtaRanks, OneSlowRankAmongThousandsIsNamedAndSetsTheEta) {
  const Outcome outcome = run_noisy(3000, 0.5, 200, 1717);
  EXPECT_GT(outcome.detections, 20);
  EXPECT_EQ(outcome.false_alarms, 0);
  EXPECT_LT(outcome.error, 5);
}

TEST(EtaRanks, NeitherASmallLagNorOneFastRankMakesARankSlow) {
  for (const double odd_rate : {7.5, 1000.0}) {
    VirtualJob job = job_of(4, [=](int rank, double time) {
      return PassSample{.total = 100000, .added = items_by(time, rank == 1 ? odd_rate : 10)};
    });
    job.run_until(60, 0.2, [&] { EXPECT_FALSE(merged_pass(job).forecast.peaks.slow); });
  }
}

TEST(EtaRanks, ARunOfCostlyItemsOnOneRankIsNotExtrapolated) {
  // Items 101 to 110 of rank 0 take 1, 2, ... 10 s, where the others take 0.1 s. It ends at 154 s.
  VirtualJob job = job_of(8, [](int rank, double time) {
    Count added = items_by(time, 10);
    if (rank == 0 && time > 10) {
      added = time < 65 ? 100 + items_by(std::sqrt(2 * (time - 10) + 0.25) - 0.5, 1)
                        : items_by(time - 54, 10);
    }
    return PassSample{.total = 1000, .added = added};
  });
  job.run_until(10);
  const double by_own_mean_rate = 890 * 65.0 / 110;  // as the run ends, with 89 s left
  job.run_until(99, 0.2, [&] { EXPECT_LT(job.first_bar().eta, by_own_mean_rate / 2); });
}

TEST(EtaRanks, AReaderCanProjectARecordAgainWithANewerPool) {
  // Rank 0 knows no length, rank 1 has shards, rank 2 has bytes, and rank 3 is slow.
  const auto pass_at = [](int rank, double time) {
    PassSample pass{.added = items_by(time, rank == 3 ? 2 : 10)};
    if (rank == 1 || rank == 2) pass.source = 100;
    if (rank >= 3) pass.total = 1000;
    pass.covered = rank == 1 ? std::floor(time / 3) : (rank == 2 ? time : 0);
    return pass;
  };
  VirtualJob job = job_of(6, pass_at);
  job.run_until(10);
  const BarRecord pool = job.merged().of<BarRecord>().begin()->second.value;
  job.run_until(20);
  const BarRecord newer = job.merged().of<BarRecord>().begin()->second.value;
  for (int rank = 0; rank < 6; ++rank) {
    BarMeter meter;
    for (int i = 1; i <= 100; ++i) meter.observe(i * 0.2, {.latest = pass_at(rank, i * 0.2)});
    const ForecastRecord direct = meter.share(20, newer, rank).latest.forecast;
    EXPECT_EQ(direct.counts.timed, 1);
    for (const BarRecord& first : {BarRecord{}, pool, newer}) {
      PassRecord again = meter.share(20, first, rank).latest;
      project(again, newer.latest, rank);
      using Bytes = std::array<char, sizeof direct>;
      EXPECT_EQ(std::bit_cast<Bytes>(again.forecast), std::bit_cast<Bytes>(direct)) << rank;
    }
  }
}

static_assert(sizeof(Pace) <= 8192, "a rank may run hundreds of bars");

}  // namespace
}  // namespace rankbar::detail
