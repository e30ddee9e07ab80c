// The agreed stop, with the real StopAgreement on a virtual clock. The program
// is a model of a lockstep solver.

#include "control/stop_agreement.hpp"

#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "support/fake_clock.hpp"
#include "support/lone_rank.hpp"

namespace rankbar::detail {
namespace {

struct Schedule {
  int ranks = 3;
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

/// Keeps what is sent for the test to deliver.
struct QueueLink : Link {
  void send(Topic /*topic*/, int to, std::string message, Delivery /*delivery*/) override {
    sent.emplace_back(to, std::move(message));
  }
  bool is_delivered(Topic /*topic*/, int /*to*/) const override { return false; }
  std::vector<Message> receive(Topic /*topic*/) override { return std::exchange(received, {}); }
  void step() override {}
  double next_step() const override { return never; }

  std::vector<std::pair<int, std::string>> sent;
  std::vector<Message> received;
};

class SteppingJob {
 public:
  struct Rank {
    LoneRank local;
    int number = 0;
    std::shared_ptr<QueueLink> link = std::make_shared<QueueLink>();
    std::shared_ptr<StopAgreement> agreement;
    std::deque<std::pair<double, Link::Message>> inbox;  // with the time at which each arrives
    Count steps = 0;                                     // that it has begun
    double next_turn = 0;
    double thread_turn = 0;
    enum { before_step, computing, in_collective, before_call, in_call, ended } place = before_step;
    StopFlags::Call call;
    std::optional<Count> stopped_at;
    double held = 0;
  };

  SteppingJob(const Schedule& schedule, unsigned seed) : schedule_(schedule), random_(seed) {
    static const auto console = std::make_shared<Console>("");
    for (int number = 0; number < schedule.ranks; ++number) {
      Rank& rank = ranks.emplace_back();
      rank.number = number;
      rank.agreement = std::make_shared<StopAgreement>(
          StopAgreement::Options{number, schedule.ranks, rank.link, schedule.margin, true}, clock_,
          console, rank.local.registry());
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
      send_messages(rank);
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

  void receive_messages(Rank& rank) {
    std::erase_if(rank.inbox, [&](const auto& message) {
      if (message.first > time()) return false;
      rank.link->received.push_back(message.second);
      return true;
    });
  }

  void send_messages(Rank& rank) {
    for (auto& [to, bytes] : std::exchange(rank.link->sent, {})) {
      double arrival = time() + uniform(schedule_.longest_delay);
      if (arrival >= schedule_.outage.first) arrival = std::max(arrival, schedule_.outage.second);
      ranks[static_cast<std::size_t>(to)].inbox.push_back(
          {arrival, {rank.number, std::move(bytes)}});
    }
  }

  void run_thread(Rank& rank) {
    receive_messages(rank);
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
    receive_messages(rank);
    const StopAgreement::Verdict verdict = rank.agreement->check(rank.call.number);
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
  JobView view_;
};

Schedule random_schedule(unsigned seed) {
  std::mt19937 random(seed);
  const auto pick = [&]<class T>(std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
  };
  Schedule schedule{.ranks = pick({2, 2, 3, 4, 6}),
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
                       schedule.stop_at + pick({2.0, 12.0, 60.0})};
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
  SteppingJob job({.steps = 200, .stop_at = never, .outage = {0, never}}, 1);
  ASSERT_TRUE(job.run_until(100));
  EXPECT_THAT(job.stops(), testing::ElementsAre(std::nullopt));
  for (const SteppingJob::Rank& rank : job.ranks) EXPECT_EQ(rank.held, 0);
}

TEST(StopAgreement, WithALostChannelTheJobRunsOnForMostOfTheTime) {
  SteppingJob job({.outage = {0, never}}, 1);
  ASSERT_FALSE(job.run_until(600));
  EXPECT_THAT(job.stops(), testing::ElementsAre(std::nullopt));
  EXPECT_GT(job.ranks[0].held, 0);
  EXPECT_LT(job.ranks[0].held, 0.08 * 600);
}

TEST(StopAgreement, APromiseThatGetsNoAnswerHoldsItsCallForABoundedTime) {
  const auto clock = std::make_shared<FakeClock>();
  LoneRank local;
  const auto link = std::make_shared<QueueLink>();
  const auto agreement = std::make_shared<StopAgreement>(
      StopAgreement::Options{2, 3, link}, clock, std::make_shared<Console>(""), local.registry());
  link->received = {
      {0,
       encode(Question{{.id = 1, .kind = RequestKind::stop_proposal, .value = 2, .open_for = 2}})}};
  using enum StopAgreement::Verdict;
  EXPECT_EQ(agreement->check(1), go_on);
  while (agreement->check(2) == wait && clock->time < 100) clock->time += 0.1;
  EXPECT_NEAR(clock->time, 92, 0.2);
  EXPECT_EQ(agreement->check(3), go_on);
}

TEST(StopAgreement, TheRanksOfASlowJobStopWithinTwoSteps) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    SteppingJob job({.step = 4, .longest_delay = 0.01, .stop_at = 10}, seed);
    ASSERT_FALSE(job.run_until(9.5));
    const Count begun = job.ranks[0].steps;
    ASSERT_TRUE(job.run_until(100));
    EXPECT_LE(job.ranks[0].stopped_at, begun + 2) << "seed " << seed;
  }
}

TEST(StopAgreement, ComesBeforeTheTimeLimitAndLeavesTheMarginButLittleMore) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SteppingJob job({.step = 0.2, .stop_at = never, .time_limit = 30, .margin = 8}, seed);
    ASSERT_TRUE(job.run_until(100));
    EXPECT_THAT(30 - job.time(), testing::AllOf(testing::Ge(8), testing::Le(12)))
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
