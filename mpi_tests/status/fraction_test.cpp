#include <gmock/gmock.h>

#include "status/bar_memory.hpp"
#include "support/eta_jobs.hpp"

namespace rankbar::detail {
namespace {

constexpr std::array all_kinds{Work::shard, Work::queue, Work::lockstep};

BarStatus after_its_end(int ranks, const std::function<PassSample(int)>& pass_of) {
  VirtualJob job = job_of(ranks, [&](int rank, double /*time*/) {
    PassSample pass = pass_of(rank);
    pass.ended_at = 0.1;
    return pass;
  });
  job.run_until(0.2);
  return job.first_bar();
}

TEST(Fraction, OfAPassThatEndsShortOfItsSourceIsWhatWasCovered) {
  for (const Work work : all_kinds) {
    const BarStatus bar = after_its_end(3, [=](int /*rank*/) {
      return PassSample{
          .work = work, .source = 100, .added = 750, .covered = work == Work::queue ? 3.0 : 9.0};
    });
    EXPECT_EQ(std::tuple(bar.state, bar.fraction, bar.total),
              std::tuple(State::done, 0.09, std::nullopt));
  }
}

TEST(Fraction, OfOneShardThatEndsShortIsNotMadeUpByAnotherThatGoesTooFar) {
  const BarStatus bar = after_its_end(2, [](int rank) {
    return PassSample{.source = 100, .added = 10, .covered = rank == 0 ? 150.0 : 50.0};
  });
  EXPECT_EQ(bar.fraction, 0.75);
}

TEST(Fraction, OfAShardWithASourceCountsBesideShardsWithTotals) {
  const BarStatus bar = after_its_end(2, [](int rank) {
    return rank == 0 ? PassSample{.total = 10, .added = 10}
                     : PassSample{.source = 10, .added = 5, .covered = 5};
  });
  EXPECT_EQ(std::tuple(bar.fraction, bar.total), std::tuple(0.75, std::nullopt));
}

TEST(Fraction, OfASourceThatOnlyRoundingKeepsShortIsOne) {
  const BarStatus bar = after_its_end(
      1, [](int /*rank*/) { return PassSample{.source = 1, .added = 1000, .covered = 0.99999}; });
  EXPECT_EQ(std::tuple(bar.fraction, bar.total), std::tuple(1, 1000));
}

TEST(Fraction, AfterAResumeIsThePositionAndTheGroundBeforeItIsNoSpeed) {
  for (const Work work : all_kinds) {
    for (const Count initial : {0, 7, 4200, 900000}) {
      VirtualJob job = job_of(2, [=](int rank, double time) {
        const Count steps = items_by(time, 20);
        const double start = work == Work::queue && rank > 0 ? 0 : 42;
        return PassSample{.work = work,
                          .source = 100,
                          .initial = initial,
                          .added = steps,
                          .covered = start + (work == Work::queue ? 0.005 : 0.01) * real(steps)};
      });
      job.run_until(10, 0.05, [&] {
        EXPECT_NEAR(job.first_bar().fraction.value_or(-1), 0.42 + 0.002 * job.time(), 0.003)
            << static_cast<int>(work) << " " << initial << " at " << job.time();
      });
      expect_within_5_percent(job.first_bar().eta, 280);
      const double steps = work == Work::lockstep ? 5800 : 11600;
      expect_within_5_percent(real(job.first_bar().total.value_or(0)),
                              steps + real(initial) * (work == Work::shard ? 2 : 1));
    }
  }
}

TEST(Fraction, AfterAResumeThatWasGivenOnlyTheRestOfItsSourceGoesByTheItems) {
  VirtualJob job = job_of(1, [](int /*rank*/, double time) {
    const Count lines = items_by(time, 10);
    return PassSample{.source = 5000, .initial = 500, .added = lines, .covered = 10 * real(lines)};
  });
  job.run_until(10);
  expect_within_5_percent(job.first_bar().fraction, 0.6);
}

TEST(Fraction, TakesInThePiecesInFlightButNeverMoreThanThose) {
  VirtualJob job = job_of(1, [](int /*rank*/, double time) {
    const Count items = items_by(time, 10);
    return PassSample{
        .source = 10, .added = items, .covered = real(std::min<Count>(items / 100, 3))};
  });
  job.run_until(35);
  expect_within_5_percent(job.first_bar().fraction, 0.35);
  job.run_until(500);
  EXPECT_LE(job.first_bar().fraction, 0.4);
}

TEST(PerRank, IsShownOnlyWhereAllHaveOneTotalAndMoveTogether) {
  const auto per_rank = [](Count other_total, Count other_count) {
    VirtualJob job = job_of(2, [=](int rank, double time) {
      return PassSample{.total = rank == 0 ? 30 : other_total,
                        .added = time < 50 ? 0 : (rank == 0 ? 20 : other_count)};
    });
    job.run_until(100, 1);
    const auto each = job.first_bar().per_rank;
    return each ? std::pair(each->count, each->total) : std::pair<Count, Count>();
  };
  EXPECT_EQ(per_rank(30, 21), (std::pair<Count, Count>(20, 30)));
  EXPECT_EQ(per_rank(31, 20).second, 0);
  EXPECT_EQ(per_rank(30, 5).second, 0);
}

TEST(Lockstep, WaitsForALateRankRatherThanRunBackwardsButEndsExact) {
  BarMemory memory;
  const auto shown = [&](int ranks, Count count, State state = State::running) {
    std::vector<BarStatus> bars(1);
    bars[0].work = Work::lockstep;
    bars[0].state = state;
    bars[0].ranks = ranks;
    bars[0].count = count;
    bars[0].fraction = real(count) / 100;
    memory.update(0, bars);
    EXPECT_EQ(bars[0].fraction, real(bars[0].count) / 100);
    return bars[0].count;
  };
  EXPECT_EQ(shown(1, 63), 63);
  EXPECT_EQ(shown(2, 30), 63);
  EXPECT_EQ(shown(3, 20), 63);
  EXPECT_EQ(shown(3, 70), 70);
  EXPECT_EQ(shown(3, 60), 60) << "the program took some back";
  EXPECT_EQ(shown(4, 10), 60);
  EXPECT_EQ(shown(4, 10, State::done), 10);
}

}  // namespace
}  // namespace rankbar::detail
