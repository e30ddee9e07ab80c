// The alerts that rest on measured waiting.

#include <gmock/gmock.h>

#include <random>

#include "preload/calls.hpp"
#include "support/alerts_of.hpp"

namespace rankbar::detail {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

/// `waiting` gives the chance that a rank is found in MPI. It is otherwise in `phase`, if given.
std::vector<std::string> alerts_of_waiting(int ranks,
                                           const std::function<double(int, double)>& waiting,
                                           const std::string& phase = "",
                                           Work work = Work::lockstep) {
  std::mt19937 random(1);
  VirtualJob job(ranks, [&](int rank, RankSample& sample) {
    const bool waits = std::bernoulli_distribution(waiting(rank, sample.time))(random);
    sample.bars = {steps(items_by(sample.time, 20))};
    sample.bars[0].latest.work = work;
    sample.waits = {.call = waits ? call_number("MPI_Allreduce") : 0,
                    .completed = static_cast<std::uint64_t>(items_by(sample.time, 20)),
                    .waited = waits ? 1.0 : 0.0};
    if (!phase.empty()) mark_phases(job, sample, {"", phase}, waits ? 0 : 1);
  });
  return alerts_of(job, 600, 0.1);
}

TEST(SlowByWaits, NamesARankThatComputesLongerWithoutAnyPhase) {
  EXPECT_THAT(
      alerts_of_waiting(8, [](int rank, double) { return rank == 5 ? 0.02 : 1 - 0.98 / 1.6; }),
      ElementsAre(AllOf(StartsWith("slow { 5 }"), HasSubstr("they wait in MPI"))));
}

TEST(SlowByWaits, OutranksAPhaseWhoseNameSoundsLikeWaiting) {
  EXPECT_THAT(
      alerts_of_waiting(
          4, [](int rank, double) { return rank == 1 ? 0.02 : 0.5; }, "exchange-correlation"),
      ElementsAre(AllOf(StartsWith("slow { 1 }"), HasSubstr(R"(in "exchange-correlation")"))));
}

TEST(SlowByWaits, NamesNoRankOfAnEvenJobNorAWorkerOfAMaster) {
  for (const double share : {0.06, 0.3, 0.6, 0.95})
    EXPECT_THAT(alerts_of_waiting(32, [&](int, double) { return share; }), IsEmpty()) << share;
  for (const int ranks : {2, 3, 8})
    EXPECT_THAT(alerts_of_waiting(
                    ranks, [](int rank, double) { return rank == 0 ? 0.99 : 0.03; }, "",
                    ranks == 2 ? Work::queue : Work::lockstep),
                IsEmpty());
}

TEST(SlowByWaits, SaysThatOneOfTwoRanksInLockstepDoesAllTheWork) {
  EXPECT_THAT(alerts_of_waiting(2, [](int rank, double) { return rank == 1 ? 0.99 : 0.03; }),
              ElementsAre(StartsWith("slow { 0 } rank 0 (n0, pid 100) does all the work")));
}

TEST(StalledByWaits, ComesTwoMinutesBeforeTorchsDefaultTimeoutAlsoWithNoBar) {
  for (const double until : {460.0, 490.0}) {
    VirtualJob job(2, [](int rank, RankSample& sample) {
      sample.waits = {.call = rank == 0 ? call_number("backward") : 0,
                      .torch = TorchSample{.timeout = 600}};
    });
    EXPECT_EQ(alerts_of(job, until, 0.5).size(), until > 470 ? 1 : 0);
  }
}

/// Rank 1 has skipped a backward pass, so it finishes its shard while rank 0 waits for it.
TEST(StalledByWaits, DoesNotBlameAShardThatWaitsInACollective) {
  VirtualJob job(
      2,
      [](int rank, RankSample& sample) {
        const Count step = std::min<Count>(49 + rank, items_by(sample.time, 10));
        sample.bars = {VirtualJob::bar({.total = 50, .added = step})};
        sample.waits = {
            .call = step < 49 + rank ? 0 : call_number(rank == 0 ? "backward" : "barrier"),
            .completed = static_cast<std::uint64_t>(step),
            .torch = TorchSample{}};
      },
      3);
  EXPECT_THAT(alerts_of(job, 20), ElementsAre(StartsWith("stalled {}")));
}

TEST(StalledByWaits, ASuspensionIsNoWaiting) {
  VirtualJob job(2, [](int /*rank*/, RankSample& sample) {
    sample.suspended = sample.time == 3610 ? 3600 : 0;
    sample.waits = {.call = call_number("MPI_Barrier"),
                    .completed = static_cast<std::uint64_t>(std::min(sample.time, 10.0))};
  });
  job.run_until(10, 1);
  job.run_until(3610, 3600);
  EXPECT_LT(*job_in(job.merged()).waits.live.quiet, 1);
}

}  // namespace
}  // namespace rankbar::detail
