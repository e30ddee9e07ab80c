// The agreed stop, with the real StopAgreement and MessageChannel on a virtual clock. The program
// is a model of a lockstep solver, in which a rank that waits for the others does not poll.

#include "runtime/stop_agreement.hpp"

#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "exchange/allreduce/message_channel.hpp"
#include "record/bytes.hpp"
#include "support/fake_clock.hpp"
#include "support/fake_setup.hpp"
#include "support/fake_transport.hpp"
#include "support/lone_rank.hpp"

namespace rankbar::detail {
namespace {

struct Schedule {
  int ranks = 3;
  bool polled = false;
  double step = 0.05;
  double longest_delay = 0.1;  // of a message
  double pause_chance = 0;     // that a rank freezes for up to 5 s after a turn
  Count coupling = 1;          // how many steps a rank may run ahead of the slowest
  double lateness = 0;         // work of the last rank between each collective and its call
  Count steps = 1'000'000;
  double stop_at = 1;
  std::optional<double> time_limit = std::nullopt;
  std::optional<double> margin = std::nullopt;
  double compiling =
      0;  // after the first call of should_stop, as in a loop that asks before its step
  int idle_rank = -1;  // closes at the start
  /// No message arrives in this time.
  std::pair<double, double> outage{never, never};
};

class SteppingJob {
 public:
  struct Rank {
    LoneRank local;
    std::shared_ptr<MessageChannel> channel = std::make_shared<MessageChannel>(Topic::stop);
    std::optional<FakeTransport> transport;
    std::shared_ptr<StopAgreement> agreement;
    std::deque<std::pair<double, std::string>> inbox;  // with the time at which each arrives
    Count steps = 0;                                   // that it has begun
    double next_turn = 0;
    double thread_turn = 0;
    enum { before_step, computing, in_collective, before_call, in_call, ended } place = before_step;
    StopFlags::Call call;
    std::optional<Count> stopped_at;
    double held = 0;
    double moved_at = 0;
  };

  SteppingJob(const Schedule& schedule, unsigned seed) : schedule_(schedule), random_(seed) {
    network_->ranks = schedule.ranks;
    static const auto console = std::make_shared<Console>("");
    for (int number = 0; number < schedule.ranks; ++number) {
      Rank& rank = ranks.emplace_back();
      auto setup = fake_setup(clock_, number, schedule.ranks);
      setup.console = console;
      setup.has_thread = true;
      setup.config.stop_margin = schedule.margin;
      setup.any_polled = schedule.polled;
      setup.stop_messages = rank.channel;
      rank.transport.emplace(network_, number);
      rank.agreement = std::make_shared<StopAgreement>(setup, rank.local.registry());
      if (number == schedule.idle_rank) end(rank);
    }
  }

  /// Returns whether all ranks have ended.
  bool run_until(double end_time) {
    while (clock_->time < end_time) {
      const auto is_live = [](const Rank& rank) { return rank.place != Rank::ended; };
      if (std::ranges::none_of(ranks, is_live)) return true;
      Rank& rank = *std::ranges::min_element(
          ranks, {}, [](const Rank& one) { return std::min(one.next_turn, one.thread_turn); });
      clock_->time = std::min(rank.next_turn, rank.thread_turn);
      if (clock_->time >= schedule_.stop_at) ranks[0].agreement->stop_by_command();
      rank.thread_turn < rank.next_turn ? run_thread(rank) : run_program(rank);
      if (uniform(1) < schedule_.pause_chance) {
        const double pause = uniform(5);
        rank.next_turn += pause;
        rank.thread_turn += pause;
      }
    }
    return false;
  }

  double time() const { return clock_->time; }
  std::set<std::optional<Count>> stops() const {
    std::set<std::optional<Count>> calls;
    for (int number = 0; const Rank& rank : ranks) {
      if (number++ != schedule_.idle_rank) calls.insert(rank.stopped_at);
    }
    return calls;
  }

  std::deque<Rank> ranks;

 private:
  double uniform(double most) { return std::uniform_real_distribution(0.0, most)(random_); }

  void move_messages(Rank& rank) {
    std::erase_if(rank.inbox, [&](const auto& message) {
      if (message.first > time()) return false;
      ByteReader in{message.second};
      const auto type = in.take<MessageType>();
      rank.channel->accept(type, in.rest);
      return true;
    });
    rank.moved_at = time();
    rank.channel->send_some(*rank.transport);
    for (FakeNetwork::Message& message : std::exchange(network_->messages, {})) {
      double arrival = time() + uniform(schedule_.longest_delay);
      if (arrival >= schedule_.outage.first) arrival = std::max(arrival, schedule_.outage.second);
      ranks[static_cast<std::size_t>(message.to)].inbox.emplace_back(arrival,
                                                                     std::move(message.bytes));
    }
  }

  void run_thread(Rank& rank) {
    if (!schedule_.polled || rank.place == Rank::ended) move_messages(rank);
    // The rounds bring the others' calls a step late.
    Most<Count>& calls = view_.merged.of<JobRecord>()[job_key].value.stop.peaks.calls;
    calls = std::max(*calls, rank.local.registry()->stop_flags().calls() - 1);
    rank.agreement->observe(view_, schedule_.time_limit);
    const bool is_busy = rank.agreement->serve() < never;
    rank.thread_turn = time() + uniform(is_busy ? 0.2 : 0.5);
  }

  void end(Rank& rank) {
    rank.place = Rank::ended;
    rank.next_turn = never;
    rank.local.registry()->close();
    JobRecord closed;
    closed.counts.closed = 1;
    closed.stop = rank.local.registry()->sample().stop;
    merge(view_.merged.of<JobRecord>()[job_key].value, closed);
  }

  bool others_have_come(const Rank& rank) const {
    for (int number = 0; const Rank& other : ranks) {
      const Count arrived =
          other.steps - (other.place == Rank::computing && &other != &rank ? 1 : 0);
      if (number++ != schedule_.idle_rank && arrived + schedule_.coupling <= rank.steps)
        return false;
    }
    return true;
  }

  void run_program(Rank& rank) {
    double wait = 0;
    if (rank.place == Rank::before_step) {
      if (rank.steps++ == schedule_.steps) return end(rank);
      rank.place = Rank::computing;
      wait = schedule_.step * (0.5 + uniform(1)) + (rank.steps == 2 ? schedule_.compiling : 0);
    } else if (rank.place == Rank::in_call) {
      wait = continue_call(rank);
    } else if (rank.place == Rank::before_call) {
      if (schedule_.polled && time() > rank.moved_at + 0.2) move_messages(rank);  // in add()
      rank.local.registry()->stop_flags().has_asked = true;
      rank.call = rank.local.registry()->stop_flags().begin_call(true);
      rank.place = rank.call.needs_work ? Rank::in_call : Rank::before_step;
      wait = uniform(0.001);  // rankbar's thread may run between the count and the check
    } else if (others_have_come(rank)) {
      rank.place = Rank::before_call;
      wait = &rank == &ranks.back() ? schedule_.lateness : 0;
    } else {
      rank.place = Rank::in_collective;
      wait = 0.05;
    }
    if (rank.place != Rank::ended) rank.next_turn = time() + wait;
  }

  /// As Engine::is_agreed_stop. Returns how long the rank sleeps.
  double continue_call(Rank& rank) {
    using enum StopAgreement::Verdict;
    const StopAgreement::Verdict verdict = rank.agreement->check(rank.call.number);
    if (schedule_.polled && (verdict == wait || rank.agreement->take_unsent())) move_messages(rank);
    if (verdict == go_on) rank.place = Rank::before_step;
    if (verdict == stop) {
      rank.stopped_at = rank.call.number;
      end(rank);
    }
    const double nap = verdict == wait ? uniform(0.2) : 0;
    rank.held += nap;
    return nap;
  }

  const Schedule schedule_;
  std::minstd_rand random_;
  const std::shared_ptr<FakeClock> clock_ = std::make_shared<FakeClock>();
  const std::shared_ptr<FakeNetwork> network_ = std::make_shared<FakeNetwork>();
  JobView view_;
};

Schedule random_schedule(unsigned seed) {
  std::mt19937 random(seed);
  const auto pick = [&]<class T>(std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
  };
  Schedule schedule{.ranks = pick({2, 2, 3, 4, 6}),
                    .polled = pick({true, false}),
                    .step = pick({0.02, 0.1, 0.5, 3.0}),
                    .longest_delay = pick({0.001, 0.05, 0.3, 1.0}),
                    .pause_chance = pick({0.0, 0.0, 0.003}),
                    .coupling = pick({1, 1, 4}),
                    .lateness = pick({0.0, 0.0, 0.0, 5.0}),
                    .steps = pick({1'000'000, 1'000'000, 1'000'000, 12}),
                    .stop_at = pick({0.0, 0.3, 1.2})};
  if (schedule.ranks > 2) schedule.idle_rank = pick({-1, -1, -1, 0, 2});
  if (random() % 8 == 0)
    schedule.outage = {schedule.stop_at + pick({0.0, 0.4, 0.8}),
                       schedule.stop_at + pick({2.0, 12.0})};
  return schedule;
}

void expect_agreement(unsigned first_seed, unsigned last_seed) {
  for (unsigned seed = first_seed; seed <= last_seed; ++seed) {
    const Schedule schedule = random_schedule(seed);
    SteppingJob job(schedule, seed);
    ASSERT_TRUE(job.run_until(2000)) << "seed " << seed;
    ASSERT_EQ(job.stops().size(), 1U) << "seed " << seed;
    ASSERT_TRUE(schedule.steps == 12 || job.stops().begin()->has_value()) << "seed " << seed;
  }
}

TEST(StopAgreement, AllRanksStopAtOneCall) { expect_agreement(1, 300); }
TEST(StopAgreement, AllRanksStopAtOneCallInAHundredThousandSchedules) {
  expect_agreement(1, 100'000);
}

TEST(StopAgreement, NoCallWaitsBeforeAProposal) {
  for (const bool polled : {false, true}) {
    SteppingJob job({.polled = polled, .steps = 200, .stop_at = never, .outage = {0, never}}, 1);
    ASSERT_TRUE(job.run_until(100));
    EXPECT_THAT(job.stops(), testing::ElementsAre(std::nullopt));
    for (const SteppingJob::Rank& rank : job.ranks) EXPECT_EQ(rank.held, 0);
  }
}

TEST(StopAgreement, WithALostChannelTheJobRunsOnForMostOfTheTime) {
  for (const bool polled : {false, true}) {
    SteppingJob job({.polled = polled, .outage = {0, never}}, 1);
    ASSERT_FALSE(job.run_until(600));
    EXPECT_THAT(job.stops(), testing::ElementsAre(std::nullopt));
    EXPECT_GT(job.ranks[0].held, 0);
    EXPECT_LT(job.ranks[0].held, 0.08 * 600);
  }
}

TEST(StopAgreement, APromiseThatGetsNoAnswerHoldsItsCallForABoundedTime) {
  const auto clock = std::make_shared<FakeClock>();
  LoneRank local;
  auto setup = fake_setup(clock, 2, 3);
  setup.has_thread = true;
  setup.stop_messages = std::make_shared<MessageChannel>(Topic::stop);
  const auto agreement = std::make_shared<StopAgreement>(setup, local.registry());
  setup.stop_messages->send_request(
      {.id = 1, .kind = RequestKind::stop_proposal, .value = 2, .open_for = 2});
  using enum StopAgreement::Verdict;
  EXPECT_EQ(agreement->check(1), go_on);
  while (agreement->check(2) == wait && clock->time < 100) clock->time += 0.1;
  EXPECT_NEAR(clock->time, 32, 0.2);
  EXPECT_EQ(agreement->check(3), go_on);
}

TEST(StopAgreement, ThePolledRanksOfASlowJobStopWithinTwoSteps) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    SteppingJob job({.polled = true, .step = 4, .longest_delay = 0.01, .stop_at = 10}, seed);
    ASSERT_FALSE(job.run_until(10.5));
    const Count begun = job.ranks[0].steps;
    ASSERT_TRUE(job.run_until(100));
    EXPECT_LE(job.ranks[0].stopped_at, begun + 2) << "seed " << seed;
  }
}

TEST(StopAgreement, ComesBeforeTheTimeLimitAndLeavesTheMarginButLittleMore) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SteppingJob job(
        {.polled = seed % 2 == 0, .step = 0.2, .stop_at = never, .time_limit = 30, .margin = 8},
        seed);
    ASSERT_TRUE(job.run_until(100));
    EXPECT_THAT(30 - job.time(),
                testing::AllOf(testing::Ge(8), testing::Le(seed % 2 == 0 ? 15 : 12)))
        << "seed " << seed;
  }
}

TEST(StopAgreement, ALongFirstStepDoesNotSetTheMargin) {
  SteppingJob job({.step = 1, .stop_at = never, .time_limit = 3600, .compiling = 1200}, 1);
  ASSERT_TRUE(job.run_until(3600));
  EXPECT_GT(job.time(), 3200);
}

}  // namespace
}  // namespace rankbar::detail
