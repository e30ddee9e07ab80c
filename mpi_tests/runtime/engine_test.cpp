#include "runtime/engine.hpp"

#include <gmock/gmock.h>

#include "api/access.hpp"
#include "link/gathering_exchange.hpp"
#include "link/sending_exchange.hpp"
#include "rounds/allreduce_exchange.hpp"
#include "runtime/open_jobs.hpp"
#include "support/fake_clock.hpp"
#include "support/fake_setup.hpp"
#include "support/fake_transport.hpp"
#include "support/test_link.hpp"

namespace rankbar::detail {
namespace {

using Cause = Ending::Cause;

/// Whole engines on a virtual clock. They have no threads, so each works only when it is polled.
class EngineJob {
 public:
  /// The ranks use only the link if they can close at exit, and otherwise rounds.
  explicit EngineJob(int size, AtExit at_exit = AtExit::fail)
      : network(std::make_shared<FakeNetwork>(FakeNetwork{size})) {
    const TestLink link(clock, size);
    for (int rank = 0; rank < size; ++rank) {
      Setup setup = fake_setup(clock, rank, size);
      setup.at_exit = at_exit;
      setup.link = link.end_of(rank);
      if (at_exit == AtExit::fail) setup.callers = Callers::explicit_poll;
      setup.make_exchange = [&](LocalState& local) -> std::unique_ptr<Exchange> {
        if (at_exit == AtExit::fail) {
          return std::make_unique<AllreduceExchange>(
              std::make_unique<FakeTransport>(network, rank), local,
              AllreduceExchange::Options{.link = setup.link});
        }
        if (rank == 0)
          return std::make_unique<GatheringExchange>(link.server, nullptr, local, size, 0.2,
                                                     Waiting{});
        return std::make_unique<SendingExchange>(setup.link.client, nullptr, local, rank, size,
                                                 0.2);
      };
      engines.push_back(Engine::start(setup));
      bars.push_back(Access::job(engines.back()).bar("work", {.total = 1000}));
    }
  }
  EngineJob(const EngineJob&) = delete;
  EngineJob& operator=(const EngineJob&) = delete;
  ~EngineJob() {
    for (const auto& engine : engines) open_jobs::remove(*engine);
  }

  void poll_from(std::size_t first_rank) {
    for (std::size_t rank = first_rank; rank < engines.size(); ++rank) engines[rank]->poll(true);
  }
  void run_for(double seconds) {
    for (const double end = clock->time + seconds; clock->time < end; clock->time += 0.05)
      poll_from(0);
  }
  /// Ends rank 0, while the others keep polling and then do `meanwhile`. Returns how long it took.
  double end_rank_0(
      const Ending& ending, const std::function<void()>& meanwhile = [] {}) {
    const double start = clock->time;
    clock->during_sleep = [&] {
      if (clock->time > start + 600) std::abort();  // or the test would never end
      poll_from(1);
      meanwhile();
    };
    Engine::end({engines.data(), 1}, ending);
    clock->during_sleep = nullptr;
    return clock->time - start;
  }
  Status status(std::size_t rank = 0) const { return engines[rank]->status(); }

  const std::shared_ptr<FakeClock> clock = std::make_shared<FakeClock>();
  const std::shared_ptr<FakeNetwork> network;
  std::vector<std::shared_ptr<Engine>> engines;
  std::vector<Bar> bars;
};

TEST(Engine, EveryRankSeesTheSumWhileRunningAndAtTheEnd) {
  EngineJob job(3);
  for (std::size_t rank = 0; rank < 3; ++rank) job.bars[rank].add(10 + static_cast<Count>(rank));
  job.run_for(2);
  EXPECT_EQ(job.status(2).bars.at(0).count, 33);
  EXPECT_EQ(job.status(2).state, State::running);
  job.bars[1].add(7);
  Engine::end(job.engines, {Cause::close});
  for (std::size_t rank = 0; rank < 3; ++rank) {
    EXPECT_EQ(job.status(rank).state, State::done);
    EXPECT_EQ(job.status(rank).bars.at(0).count, 40);
  }
  EXPECT_THAT(open_jobs::all(), testing::Not(testing::Contains(job.engines[0])));
}

TEST(Engine, SlowCallsOfMpiTakeLittleOfAPollingProgramsTime) {
  EngineJob job(2);
  job.network->during_poll = [&] { job.clock->time += 0.025; };
  const double start = job.clock->time;
  for (int millisecond = 0; millisecond < 5000; ++millisecond) {
    job.clock->time += 0.001;
    job.engines[0]->poll(true);
  }
  EXPECT_THAT(job.clock->time - start, testing::AllOf(testing::Gt(5.1), testing::Lt(6)));
  Engine::end(job.engines, {Cause::close});
}

TEST(Engine, CloseWaitsForTheLastRankAndCountsWhatItAddsMeanwhile) {
  EngineJob job(2);
  const double waited = job.end_rank_0({Cause::close}, [&] {
    if (job.clock->time < 100 || job.engines[1]->registry().closed()) return;
    job.bars[1].add(5);
    job.engines[1]->registry().close();
  });
  EXPECT_NEAR(waited, 100, 0.5);
  EXPECT_EQ(job.status().state, State::done);
  EXPECT_EQ(job.status().bars.at(0).count, 5);
}

TEST(Engine, AFaultOnOneRankLetsAllCloseAtOnceAndNoneSaysDone) {
  testing::internal::CaptureStderr();
  EngineJob job(3);
  job.bars[0].add(4);
  job.run_for(2);
  job.network->failing_rank = 1;
  job.run_for(2);
  const double before = job.clock->time;
  Engine::end(job.engines, {Cause::close});
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::MatchesRegex("[^\n]* the network has failed; reporting is off[^\n]*\n"));
  EXPECT_EQ(job.clock->time, before);
  for (std::size_t rank = 0; rank < 3; ++rank) {
    EXPECT_EQ(job.status(rank).state, State::stale);
    EXPECT_EQ(job.status(rank).bars.at(0).count, 4);
  }
}

TEST(Engine, AnExitWithoutCloseIsAFailureAndWaitsForNoRound) {
  EngineJob job(2);
  job.run_for(1);
  EXPECT_EQ(job.end_rank_0({Cause::exit_begins}) + job.end_rank_0({Cause::exit, 0}), 0);
  EXPECT_EQ(job.status().state, State::failed);
}

TEST(Engine, AnExitWithCode0WaitsForTheOthersOnlyIfTheJobAsksForThat) {
  for (const AtExit at_exit : {AtExit::close, AtExit::close_and_wait}) {
    EngineJob job(2, at_exit);
    job.run_for(2);
    const double waited = job.end_rank_0({Cause::exit, 0}, [&] {
      if (job.clock->time > 32) job.engines[1]->registry().close();
    });
    EXPECT_NEAR(waited, at_exit == AtExit::close ? 0 : 30, 1);
    EXPECT_EQ(job.status().state, at_exit == AtExit::close ? State::stale : State::done);
  }
}

TEST(Engine, AJobWhoseOtherRanksExitAtOnceIsDoneWithinASecond) {
  EngineJob job(3, AtExit::close_and_wait);
  job.bars[0].add(20);
  job.run_for(0.2);
  const double waited = job.end_rank_0({Cause::exit, 0}, [&] {
    for (const auto& engine : job.engines) engine->registry().close();
  });
  EXPECT_LT(waited, 1);
  EXPECT_EQ(job.status().state, State::done);
}

TEST(Engine, AFailingExitNeverWaitsForTheOthers) {
  EngineJob job(2, AtExit::close_and_wait);
  job.run_for(2);
  EXPECT_LT(job.end_rank_0({Cause::exit, 3}), 0.1);
  EXPECT_EQ(job.status().state, State::failed);
}

TEST(Engine, AnInterruptEndsTheWaitAndTheJobIsNotCalledDone) {
  EngineJob job(2, AtExit::close);
  job.run_for(2);
  static bool pressed = false;
  const double waited =
      job.end_rank_0({.cause = Cause::close, .interrupted = [] { return pressed; }},
                     [&] { pressed = job.clock->time > 22; });
  EXPECT_NEAR(waited, 20, 0.5);
  EXPECT_EQ(job.status().state, State::stale);
}

TEST(Engine, ARankThatDefersItsCloseWaitsOnlyBrieflyAndLeavesTheJobOpen) {
  EngineJob job(2);
  job.run_for(1);
  EXPECT_NEAR(job.end_rank_0({Cause::close_deferred}), 2, 0.1);
  EXPECT_EQ(job.status().state, State::running);
  Engine::end(job.engines, {Cause::mpi_finalize});
  EXPECT_EQ(job.status().state, State::done);
}

TEST(Engine, AskingForTheStatusChangesNoEstimate) {
  for (const AtExit at_exit : {AtExit::fail, AtExit::close}) {
    const auto bar_after = [&](int questions_a_step) {
      EngineJob job(2, at_exit);
      for (int step = 0; step < 200; ++step) {
        job.bars[0].add(1 + step % 3);
        job.bars[1].add(1 + step % 2);
        job.clock->time += 0.03;
        for (int i = 0; i < questions_a_step; ++i) EXPECT_EQ(job.status().ranks, 2);
        job.run_for(0.1);
      }
      return job.status().bars.at(0);
    };
    const BarStatus unasked = bar_after(0);
    const BarStatus asked = bar_after(3);
    ASSERT_TRUE(unasked.eta && unasked.rate);
    EXPECT_EQ(std::tie(asked.rate, asked.eta, asked.eta_low, asked.eta_high),
              std::tie(unasked.rate, unasked.eta, unasked.eta_low, unasked.eta_high));
  }
}

TEST(Engine, WithoutRoundsARankSeesItsOwnCountAtOnce) {
  EngineJob job(2, AtExit::close);
  job.bars[1].add(20);
  job.run_for(3);
  job.bars[0].add(1);
  job.bars[1].add(2);
  EXPECT_EQ(job.status(0).bars.at(0).count, 21);
  EXPECT_EQ(job.status(1).bars.at(0).count, 22);
}

}  // namespace
}  // namespace rankbar::detail
