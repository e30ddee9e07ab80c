#include <gmock/gmock.h>

#include <random>

#include "support/alerts_of.hpp"

namespace rankbar::detail {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// All stop at step 50. `phase_of` says where each rank is from then on.
std::vector<std::string> alerts_of_a_hang(int ranks,
                                          const std::function<std::size_t(int)>& phase_of) {
  VirtualJob job(
      ranks,
      [&](int rank, RankSample& sample) {
        sample.bars = {steps(std::min<Count>(50, items_by(sample.time, 10)))};
        mark_phases(job, sample, {"", "fetch", "loop body", "load", "step", "allreduce"},
                    sample.time < 5 ? 2 : phase_of(rank));
      },
      3);
  return alerts_of(job, 20);
}

TEST(Stalled, NamesTheRankThatIsStuckFetching) {
  EXPECT_THAT(alerts_of_a_hang(4, [](int rank) { return rank == 3 ? 1U : 2U; }),
              ElementsAre(AllOf(HasSubstr("stalled { 3 }"),
                                HasSubstr(R"(rank 3 (n3, pid 103) is stuck in "fetch")"))));
  EXPECT_THAT(alerts_of_a_hang(2, [](int rank) { return rank == 0 ? 1U : 2U; }),
              ElementsAre(HasSubstr("stalled { 0 }")));
  EXPECT_THAT(alerts_of_a_hang(8, [](int rank) { return rank / 2 == 2 ? 3U : 4U; }),
              ElementsAre(HasSubstr("stalled { 4, 5 }")));
}

TEST(Stalled, DoesNotBlameTheOneRankThatIsWaiting) {
  EXPECT_THAT(alerts_of_a_hang(4, [](int rank) { return rank == 0 ? 5U : 3U; }),
              ElementsAre(HasSubstr("stalled { 1, 2, 3 }")));
  EXPECT_THAT(
      alerts_of_a_hang(4, [](int rank) { return rank == 0 ? 4U : 3U; }),
      ElementsAre(AllOf(HasSubstr("stalled {}"), HasSubstr(R"(3 in "load", 1 in "step")"))));
}

TEST(Stalled, TakesOnlyWholeWordsOfAPhasesNameAsWaiting) {
  for (const char* name : {"forecast", "commit", "async_load"}) {
    VirtualJob job(
        4,
        [&](int rank, RankSample& sample) {
          sample.bars = {steps(std::min<Count>(50, items_by(sample.time, 10)))};
          mark_phases(job, sample, {"", "fetch", "loop body", name}, rank == 3 ? 3 : 0);
        },
        3);
    EXPECT_THAT(alerts_of(job, 20), ElementsAre(HasSubstr("stalled { 3 }"))) << name;
  }
}

TEST(Stalled, BlamesNoLaggardWhileSomeRankIsNotInThePass) {
  VirtualJob job(
      4,
      [](int rank, RankSample& sample) {
        if (rank < 3)
          sample.bars = {steps(std::min<Count>(rank == 0 ? 5 : 9, items_by(sample.time, 10)))};
      },
      3);
  EXPECT_THAT(alerts_of(job, 20), ElementsAre(HasSubstr("stalled {}")));
}

TEST(Stalled, SaysSoWhenTheEvidenceCannotTell) {
  EXPECT_THAT(alerts_of_a_hang(4, [](int /*rank*/) { return 2U; }),
              ElementsAre(AllOf(HasSubstr("stalled {}"), HasSubstr("cannot tell"))));
}

TEST(Stalled, NamesALoneLaggardButNotTheRootThatWaitsWithIt) {
  for (const bool root_too : {false, true}) {
    VirtualJob job(
        4,
        [=](int rank, RankSample& sample) {
          const bool behind = rank == 3 || (root_too && rank == 0);
          sample.bars = {steps(std::min<Count>(behind ? 50 : 51, items_by(sample.time, 10)))};
        },
        3);
    EXPECT_THAT(alerts_of(job, 20),
                ElementsAre(HasSubstr(root_too ? "stalled {}" : "stalled { 3 }")));
  }
}

TEST(Stalled, NamesAShardThatStopsButNotOneThatIsThrough) {
  VirtualJob job(
      4,
      [](int rank, RankSample& sample) {
        const Count stop = rank == 1 || rank == 2 ? 50 : 100000;
        sample.bars = {VirtualJob::bar({.total = rank == 1 ? 50 : 100000,
                                        .added = std::min(stop, items_by(sample.time, 10))})};
      },
      3);
  EXPECT_THAT(alerts_of(job, 10), ElementsAre(HasSubstr("stalled { 2 }")));
}

TEST(Stalled, WaitsTwoMinutesByDefault) {
  const auto alerts_by = [](double end) {
    VirtualJob job(2, [](int /*rank*/, RankSample& sample) {
      sample.bars = {steps(items_by(std::min(sample.time, 100.0), 1))};
    });
    return alerts_of(job, end, 1);
  };
  EXPECT_THAT(alerts_by(219), IsEmpty());
  EXPECT_THAT(alerts_by(225), ElementsAre(HasSubstr("stalled")));
}

TEST(Stalled, IsNotASlowFirstStepOrAJobOfLongSteps) {
  VirtualJob compiling(4, [](int /*rank*/, RankSample& sample) {
    sample.bars = {steps(items_by(sample.time - 900, 1))};
  });
  EXPECT_THAT(alerts_of(compiling, 1200, 1), IsEmpty());
  VirtualJob long_steps(4, [](int /*rank*/, RankSample& sample) {
    sample.bars = {steps(items_by(sample.time, 1.0 / 600))};
  });
  EXPECT_THAT(alerts_of(long_steps, 7200, 2), IsEmpty());
}

TEST(Stalled, IsNotAPauseThatRecurs) {
  const auto pausing_for = [](double pause) {
    VirtualJob job(4, [=](int /*rank*/, RankSample& sample) {
      const double cycles = std::floor(sample.time / (100 + pause));
      sample.bars = {
          steps(items_by(100 * cycles + std::min(100.0, sample.time - cycles * (100 + pause)), 1))};
    });
    return alerts_of(job, 8 * (100 + pause), 1);
  };
  EXPECT_THAT(pausing_for(50), IsEmpty());
  EXPECT_EQ(pausing_for(400).size(), 1) << "only the first, which nothing foretold";
}

TEST(RanOut, NamesTheShortRankWhetherOrNotLengthsAreKnown) {
  for (const bool known : {true, false}) {
    VirtualJob job(
        4,
        [=](int rank, RankSample& sample) {
          BarSample bar = steps(std::min<Count>(97, items_by(sample.time, 20)), std::nullopt);
          if (known) bar.latest.total = rank == 2 ? 97 : 100;
          if (rank == 2 && bar.latest.added == 97) bar.latest.ended_at = 4.85;
          sample.bars = {bar};
        },
        3);
    EXPECT_THAT(alerts_of(job, 20),
                ElementsAre(AllOf(HasSubstr("ran_out { 2 }"), HasSubstr(" at 97"))));
  }
}

TEST(RanOut, IsNotAnEarlyStopAfterWhichOneRankLingers) {
  VirtualJob job(4, [](int rank, RankSample& sample) {
    sample.bars = {steps(std::min<Count>(54, items_by(sample.time, 20)), 100)};
    if (rank != 0 && sample.time > 3) sample.bars[0].latest.ended_at = 3;
  });
  EXPECT_THAT(alerts_of(job, 60), IsEmpty());
}

TEST(Overrun, IsRaisedOnce) {
  VirtualJob job(1, [](int /*rank*/, RankSample& sample) {
    sample.bars = {
        VirtualJob::bar({.total = 100, .added = std::min<Count>(120, items_by(sample.time, 10))})};
  });
  EXPECT_THAT(alerts_of(job, 30), ElementsAre(HasSubstr("overrun { 0 }")));
}

TEST(Slow, NamesTheShardThatSetsTheEta) {
  VirtualJob job(4, [](int rank, RankSample& sample) {
    sample.bars = {
        VirtualJob::bar({.total = 100, .added = items_by(sample.time, rank < 3 ? 10 : 2)})};
  });
  EXPECT_THAT(alerts_of(job, 5, 0.04),
              ElementsAre(AllOf(HasSubstr("slow { 3 }"), HasSubstr("sets the ETA"))));
}

TEST(Slow, SaysWhatSetsTheSlowRanksHardwareApartAndOnlyThat) {
  const auto alerts_with_idle_gpu_on = [](int idle) {
    VirtualJob job(4, [](int rank, RankSample& sample) {
      const double rate = rank == 2 ? 2 : 10;
      sample.bars = {VirtualJob::bar({.total = 100, .added = items_by(sample.time, rate)})};
    });
    job.sense([&](int rank, HardwareSample& sample) {
      sample[Sensor::gpu] = rank == idle ? 0.12 : 0.95;
      sample[Sensor::cpu] = 1;
      sample[Sensor::memory] = 8e9 + 1e8 * (rank == 2);
    });
    return alerts_of(job, 5, 0.04);
  };
  EXPECT_THAT(alerts_with_idle_gpu_on(2),
              ElementsAre(testing::EndsWith("(GPU 12%, CPU 100%; the others have GPU 95%)")));
  EXPECT_THAT(alerts_with_idle_gpu_on(1), ElementsAre(testing::EndsWith(R"(the ETA of "work")")));
}

/// Lockstep steps of "load" and then "step", which ends for all when the last has done its work.
std::vector<std::string> alerts_of_lockstep(int ranks, const std::function<double(int)>& load_time,
                                            double noise, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::lognormal_distribution<double> luck(0, noise);
  std::vector<double> loaded_at(static_cast<std::size_t>(ranks));
  double step_end = 0;
  Count count = -1;
  VirtualJob job(ranks, [&](int rank, RankSample& sample) {
    for (; step_end <= sample.time; ++count) {
      for (int each = 0; each < ranks; ++each) {
        loaded_at[static_cast<std::size_t>(each)] = step_end + load_time(each) * luck(random);
      }
      step_end = std::ranges::max(loaded_at) + 0.023;
    }
    sample.bars = {steps(count)};
    mark_phases(job, sample, {"", "fetch", "loop body", "load", "step"},
                sample.time < loaded_at[static_cast<std::size_t>(rank)] ? 3 : 4);
  });
  return alerts_of(job, 40, 0.04);
}

TEST(Slow, NamesTheRankAndThePhaseThoughAllCountsAreEqual) {
  for (const int ranks : {2, 4, 64}) {
    EXPECT_THAT(alerts_of_lockstep(
                    ranks, [](int rank) { return rank == 1 ? 0.09 : 0.03; }, 0.2),
                ElementsAre(AllOf(HasSubstr("slow { 1 }"), HasSubstr(R"("load")"))))
        << ranks;
  }
}

TEST(Slow, DoesNotAccuseARankThatIsFastAndThereforeWaitsLonger) {
  EXPECT_THAT(alerts_of_lockstep(
                  4, [](int rank) { return rank == 1 ? 0.005 : 0.1; }, 0.05),
              IsEmpty());
}

TEST(Slow, IsNotRaisedByAHealthyNoisyJobOf64Ranks) {
  for (const double noise : {0.3, 0.6, 1.0}) {
    for (unsigned seed = 1; seed <= 3; ++seed) {
      EXPECT_THAT(alerts_of_lockstep(
                      64, [](int /*rank*/) { return 0.03; }, noise, seed),
                  IsEmpty())
          << noise << " " << seed;
    }
  }
}

}  // namespace
}  // namespace rankbar::detail
