#include "rounds/allreduce_exchange.hpp"

#include <gmock/gmock.h>

#include <deque>

#include "settings/config.hpp"
#include "status/summary.hpp"
#include "support/fake_clock.hpp"
#include "support/fake_transport.hpp"
#include "support/lone_rank.hpp"
#include "support/test_link.hpp"

namespace rankbar::detail {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Ge;
using testing::IsEmpty;
using testing::Le;

/// The exchanges of a job on a virtual clock. Each rank that runs counts one item a tick.
class AllreduceJob {
 public:
  enum class Mode { threaded, polled, polled_and_blocked };

  struct Rank {
    LoneRank local;
    std::optional<LocalState> state;
    std::optional<AllreduceExchange> exchange;
    LinkEnds link;
    Bar bar = local.bar("work");
    Count added = 0;
    bool stopped = false;      // as by SIGSTOP
    bool outside_mpi = false;  // its thread runs, but the program does not poll
    bool over = false;
  };

  explicit AllreduceJob(int size, Mode mode = Mode::threaded)
      : network(std::make_shared<FakeNetwork>(FakeNetwork{size})) {
    const TestLink link(clock_, size);
    for (int i = 0; i < size; ++i) {
      Rank& rank = ranks.emplace_back();
      rank.link = link.end_of(i, mode != Mode::polled_and_blocked);
      AllreduceExchange::Options options{.longest_interval = longest_default_interval,
                                         .any_polled = mode != Mode::threaded,
                                         .link = rank.link};
      rank.state.emplace(rank.local.registry(), i, std::nullopt);
      rank.exchange.emplace(std::make_unique<FakeTransport>(network, i), *rank.state,
                            std::move(options));
    }
  }

  void run_for(double seconds, bool advances = true) {
    for (const double end = now_ + seconds; now_ < end; now_ += tick) {
      for (Rank& rank : ranks) {
        rank.local.set_time(now_);
        if (rank.stopped || rank.over) continue;
        rank.link.link()->step();
        rank.exchange->use_link(now_);
        if (rank.outside_mpi) continue;
        if (advances && !rank.state->closed()) {
          rank.bar.add();
          ++rank.added;
        }
        rank.over = rank.exchange->step({now_}).stage == Exchange::Stage::over;
      }
    }
  }

  Coverage coverage(std::size_t rank = 0) { return ranks[rank].exchange->view(now_).coverage; }
  Count count_seen_by(std::size_t rank) {
    const Snapshot merged = ranks[rank].exchange->view(now_).merged;
    return summarize(merged, ranks[rank].state->labels, network->ranks).at(0).count;
  }
  Count added() const {
    Count sum = 0;
    for (const Rank& rank : ranks) sum += rank.added;
    return sum;
  }

  static constexpr double tick = 1.0 / 16;
  static constexpr Count items_a_second = 16;
  const std::shared_ptr<FakeNetwork> network;
  std::deque<Rank> ranks;

 private:
  const std::shared_ptr<FakeClock> clock_ = std::make_shared<FakeClock>();
  double& now_ = clock_->time;
};

TEST(AllreduceExchange, AHealthyJobIsFreshAndSendsNoMessages) {
  AllreduceJob job(4);
  job.run_for(30);
  EXPECT_TRUE(job.coverage().complete);
  EXPECT_LT(job.coverage().age, 0.5);
  EXPECT_LE(job.count_seen_by(3), job.added());
  EXPECT_GE(job.count_seen_by(3), job.added() - 4 * AllreduceJob::items_a_second / 2);
  job.ranks[0].stopped = true;
  job.run_for(0.25);
  job.ranks[0].link.server->step();
  EXPECT_THAT(job.ranks[0].link.server->receive(Topic::update), IsEmpty());
}

TEST(AllreduceExchange, AnOlderJobHasHalfAsManyRoundsAndNoneIsOverdue) {
  AllreduceJob job(4);
  const auto rounds_in_20_seconds = [&] {
    const std::size_t before = job.network->rounds.size();
    for (int tick = 0; tick < 20 * AllreduceJob::items_a_second; ++tick) {
      job.run_for(AllreduceJob::tick);
      EXPECT_TRUE(job.coverage().complete);
    }
    return static_cast<double>(job.network->rounds.size() - before);
  };
  // Ticks of 1/16 s add up to one tick to each round.
  EXPECT_THAT(rounds_in_20_seconds(), AllOf(Ge(20 / 0.27), Le(20 / 0.2)));
  rounds_in_20_seconds();
  EXPECT_THAT(rounds_in_20_seconds(), AllOf(Ge(20 / 0.47), Le(20 / 0.4)));
  job.run_for(100);
  EXPECT_EQ(job.coverage().round_interval, 0.4);

  job.ranks[2].stopped = true;
  job.run_for(8);
  EXPECT_THAT(job.coverage().silent, ElementsAre(2));
  EXPECT_EQ(job.coverage().round_interval, std::nullopt);  // updates bring news at any time
}

TEST(AllreduceExchange, EndsOnlyWhenAllHaveClosedAndThenEveryRankHasTheExactCount) {
  AllreduceJob job(3);
  job.run_for(1);
  job.ranks[0].local.registry()->close();
  job.ranks[1].local.registry()->close();
  job.run_for(20);
  EXPECT_FALSE(job.ranks[0].over || job.ranks[1].over);
  job.ranks[2].local.registry()->close();
  job.run_for(1);
  for (std::size_t rank = 0; rank < 3; ++rank) {
    EXPECT_TRUE(job.ranks[rank].over);
    EXPECT_EQ(job.count_seen_by(rank), (3 + 20) * AllreduceJob::items_a_second);
  }
}

TEST(AllreduceExchange, NamesAStoppedRankAndKeepsCountingTheOthersOnce) {
  AllreduceJob job(4);
  job.run_for(5);
  job.ranks[2].stopped = true;
  job.run_for(2);
  EXPECT_THAT(job.coverage().silent, IsEmpty());
  job.run_for(20);
  EXPECT_THAT(job.coverage().silent, ElementsAre(2));
  EXPECT_NEAR(job.coverage().silent_for, 22, 1);
  EXPECT_LT(job.coverage().age, 1);
  EXPECT_LE(job.count_seen_by(0), job.added());
  EXPECT_GE(job.count_seen_by(0), job.added() - 4 * AllreduceJob::items_a_second);
  job.ranks[2].stopped = false;
  job.run_for(1);
  EXPECT_THAT(job.coverage().silent, IsEmpty());
  EXPECT_TRUE(job.coverage().complete);
}

TEST(AllreduceExchange, Rank1NamesAStoppedRank0) {
  for (const auto mode : {AllreduceJob::Mode::threaded, AllreduceJob::Mode::polled}) {
    AllreduceJob job(3, mode);
    job.run_for(5);
    job.ranks[0].stopped = true;
    job.run_for(3);
    EXPECT_THAT(job.coverage(1).silent, IsEmpty());
    job.run_for(6);
    EXPECT_THAT(job.coverage(1).silent, ElementsAre(0));
    job.ranks[0].stopped = false;
    job.run_for(3);
    EXPECT_THAT(job.coverage(1).silent, IsEmpty());
  }
}

TEST(AllreduceExchange, ARank0ThatWasStoppedBlamesNoOtherRank) {
  AllreduceJob job(3);
  job.run_for(5);
  job.ranks[0].stopped = true;
  job.run_for(300);
  job.ranks[0].stopped = false;
  for (int tick = 0; tick < 100; ++tick) {
    job.run_for(AllreduceJob::tick);
    EXPECT_THAT(job.coverage().silent, IsEmpty());
  }
}

TEST(AllreduceExchange, WithoutTheLinkAPolledRankThatDoesNotPollIsOldButNotSilent) {
  AllreduceJob job(3, AllreduceJob::Mode::polled_and_blocked);
  job.run_for(5);
  job.ranks[1].outside_mpi = true;
  job.run_for(60);
  EXPECT_THAT(job.coverage().silent, IsEmpty());
  EXPECT_FALSE(job.coverage().complete);
  EXPECT_NEAR(job.coverage().age, 60, 1);
}

TEST(AllreduceExchange, TheLinkTellsAPolledRankThatIsBusyFromOneThatIsStopped) {
  AllreduceJob job(3, AllreduceJob::Mode::polled);
  job.run_for(5);
  job.ranks[1].outside_mpi = true;
  job.run_for(30);
  EXPECT_TRUE(job.coverage().complete);
  EXPECT_LT(job.coverage().age, 2);
  job.ranks[1].stopped = true;
  job.run_for(15);
  EXPECT_THAT(job.coverage().silent, ElementsAre(1));
}

TEST(AllreduceExchange, NamesAStoppedPolledRankWithinTenSecondsWhetherOrNotTheOthersWaitForIt) {
  for (const bool others_wait : {false, true}) {
    AllreduceJob job(3, AllreduceJob::Mode::polled);
    job.run_for(2);
    job.ranks[2].stopped = true;
    job.ranks[0].outside_mpi = job.ranks[1].outside_mpi = others_wait;
    job.run_for(10);
    EXPECT_THAT(job.coverage().silent, ElementsAre(2)) << others_wait;
  }
}

}  // namespace
}  // namespace rankbar::detail
