// The alerts that rest on measured waiting.

#include <gmock/gmock.h>

#include <random>

#include "inspect/calls.hpp"
#include "support/alerts_of.hpp"

namespace rankbar::detail {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

/// All stop at step 50, and each rank is then in its call. With `issued`, they use torch.
std::vector<std::string> hang_in(const std::vector<std::string>& calls,
                                 const std::vector<Count>& issued = {}) {
  VirtualJob job(
      static_cast<int>(calls.size()),
      [&](int rank, RankSample& sample) {
        const auto index = static_cast<std::size_t>(rank);
        const Count step = std::min<Count>(50, items_by(sample.time, 10));
        sample.bars = {steps(step)};
        sample.waits = {.call = step == 50 ? call_number(calls[index]) : 0,
                        .completed = static_cast<std::uint64_t>(step)};
        if (!issued.empty()) sample.waits->issued = issued[index];
      },
      3);
  return alerts_of(job, 20);
}

auto one_alert(const std::string& start, const std::string& end) {
  return ElementsAre(AllOf(StartsWith(start), EndsWith(end)));
}

TEST(StalledByWaits, NamesTheRanksThatAreOutsideMpi) {
  const std::string in = "MPI_Allreduce";
  EXPECT_THAT(
      hang_in({in, in, "", in}),
      one_alert("stalled { 2 }",
                ". Rank 2 (n2, pid 102) is outside MPI; the other 3 wait in MPI_Allreduce."));
  EXPECT_THAT(hang_in({"", "MPI_Wait", "", in}),
              one_alert("stalled { 0, 2 }", "are outside MPI; the other 2 wait in MPI."));
}

TEST(StalledByWaits, BlamesARankInAnotherCallOnlyIfAllOthersAreInACollective) {
  const std::string barrier = "MPI_Barrier";
  const std::string receive = "MPI_Recv";
  EXPECT_THAT(
      hang_in({barrier, receive, barrier}),
      one_alert("stalled { 1 }",
                "Rank 1 (n1, pid 101) waits in MPI_Recv; the other 2 wait in MPI_Barrier."));
  EXPECT_THAT(hang_in({receive, barrier, receive}),
              one_alert("stalled {}", "waits in MPI_Barrier; the other 2 wait in MPI_Recv."));
  EXPECT_THAT(hang_in({receive, barrier}),
              one_alert("stalled {}", "the other one waits in MPI_Barrier."));
  EXPECT_THAT(hang_in({receive, receive}),
              one_alert("stalled {}", "All 2 running ranks wait in MPI_Recv."));
  EXPECT_THAT(hang_in({receive, barrier, "MPI_Bcast", "MPI_Bcast"}),
              one_alert("stalled {}", "and other calls."));
}

TEST(StalledByWaits, SaysNothingOfCallsIfNoRankIsInOne) {
  EXPECT_THAT(hang_in({"", "", ""}), one_alert("stalled {}", "cannot tell which rank holds it up"));
}

TEST(StalledByWaits, OnAGpuTheCountOfCollectivesNamesTheRank) {
  EXPECT_THAT(hang_in({"", "", ""}, {51, 50, 51}),
              one_alert("stalled { 1 }", "has issued 50 collectives, fewer than others."));
  EXPECT_THAT(hang_in({"", "", "barrier"}, {51, 51, 51}),
              one_alert("stalled { 2 }", "waits in barrier; no other rank does."));
  EXPECT_THAT(hang_in({"", "", ""}, {51, 51, 51}), one_alert("stalled {}", "holds it up"));
}

/// `waiting` gives the chance that a rank is found in MPI. It is otherwise in `phase`, if given.
std::vector<std::string> alerts_of_waiting(int ranks,
                                           const std::function<double(int, double)>& waiting,
                                           const std::string& phase = "") {
  std::mt19937 random(1);
  VirtualJob job(ranks, [&](int rank, RankSample& sample) {
    const bool waits = std::bernoulli_distribution(waiting(rank, sample.time))(random);
    sample.bars = {steps(items_by(sample.time, 20))};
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
    EXPECT_THAT(alerts_of_waiting(ranks, [](int rank, double) { return rank == 0 ? 0.99 : 0.03; }),
                IsEmpty());
}

}  // namespace
}  // namespace rankbar::detail
