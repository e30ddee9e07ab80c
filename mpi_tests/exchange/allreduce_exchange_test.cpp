#include "exchange/allreduce/allreduce_exchange.hpp"

#include <gmock/gmock.h>

#include <deque>

#include "settings/config.hpp"
#include "status/summary.hpp"
#include "support/fake_store.hpp"
#include "support/fake_transport.hpp"
#include "support/lone_rank.hpp"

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
  enum class Mode { threaded, polled, polled_with_a_directory };

  struct Rank {
    LoneRank local;
    std::optional<LocalState> state;
    std::optional<AllreduceExchange> exchange;
    std::shared_ptr<MessageChannel> messages = std::make_shared<MessageChannel>();
    Bar bar = local.bar("work");
    Count added = 0;
    bool stopped = false;      // as by SIGSTOP
    bool outside_mpi = false;  // its thread runs, but the program does not poll
    bool over = false;
  };

  explicit AllreduceJob(int size, Mode mode = Mode::threaded)
      : network(std::make_shared<FakeNetwork>(FakeNetwork{size})) {
    const auto storage = std::make_shared<FakeStorage>();
    for (int i = 0; i < size; ++i) {
      Rank& rank = ranks.emplace_back();
      AllreduceExchange::Options options{.longest_interval = longest_default_interval,
                                         .any_polled = mode != Mode::threaded,
                                         .channels = {rank.messages}};
      if (mode == Mode::polled_with_a_directory) {
        options.fallback = std::make_unique<AsyncStoreClient>(
            std::make_shared<FakeStore>(storage), [](auto&&...) {},
            AsyncStoreClient::Options{.rank = i, .ranks = size}, Worker::Runs::in_caller);
      }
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
        rank.exchange->run_fallback(now_);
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
  double now_ = 0;
};

TEST(AllreduceExchange, AHealthyJobIsFreshAndSendsNoMessages) {
  AllreduceJob job(4);
  job.run_for(30);
  EXPECT_TRUE(job.coverage().complete);
  EXPECT_LT(job.coverage().age, 0.5);
  EXPECT_LE(job.count_seen_by(3), job.added());
  EXPECT_GE(job.count_seen_by(3), job.added() - 4 * AllreduceJob::items_a_second / 2);
  EXPECT_EQ(job.network->messages_sent, 0);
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
  EXPECT_EQ(job.network->messages_sent, 0);

  job.ranks[2].stopped = true;
  job.run_for(8);
  EXPECT_THAT(job.coverage().silent, ElementsAre(2));
  EXPECT_EQ(job.coverage().round_interval, std::nullopt);  // reports bring news at any time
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
  EXPECT_THAT(job.network->messages, IsEmpty());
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

TEST(AllreduceExchange, Rank1NamesAStoppedRank0LongAfterItsLastReport) {
  AllreduceJob job(3);
  job.run_for(5);
  job.ranks[0].stopped = true;
  for (int second = 0; second < 130; ++second) {
    job.run_for(1, false);
    job.ranks[1].state->sample();
    EXPECT_TRUE(second > 100 || job.coverage(1).silent.empty());
  }
  EXPECT_THAT(job.coverage(1).silent, ElementsAre(0));
}

TEST(AllreduceExchange, ARank0ThatWasStoppedBlamesNoOtherRank) {
  AllreduceJob job(3);
  job.run_for(5);
  job.ranks[0].stopped = true;
  job.run_for(300);
  EXPECT_LE(job.network->messages.size(), 2 * 8U);  // reports do not pile up
  job.ranks[0].stopped = false;
  for (int tick = 0; tick < 100; ++tick) {
    job.run_for(AllreduceJob::tick);
    EXPECT_THAT(job.coverage().silent, IsEmpty());
  }
}

TEST(AllreduceExchange, APolledRankThatDoesNotPollIsOldButNotSilent) {
  AllreduceJob job(3, AllreduceJob::Mode::polled);
  job.run_for(5);
  job.ranks[1].outside_mpi = true;
  job.run_for(60);
  EXPECT_THAT(job.coverage().silent, IsEmpty());
  EXPECT_FALSE(job.coverage().complete);
  EXPECT_NEAR(job.coverage().age, 60, 1);
  EXPECT_TRUE(job.coverage().needs_polling);
}

TEST(AllreduceExchange, ADirectoryTellsAPolledRankThatIsBusyFromOneThatIsStopped) {
  AllreduceJob job(3, AllreduceJob::Mode::polled_with_a_directory);
  job.run_for(5);
  job.ranks[1].outside_mpi = true;
  job.run_for(30);
  EXPECT_TRUE(job.coverage().complete);
  EXPECT_LT(job.coverage().age, 2);
  EXPECT_FALSE(job.coverage().needs_polling);
  job.ranks[1].stopped = true;
  job.run_for(15);
  EXPECT_THAT(job.coverage().silent, ElementsAre(1));
}

TEST(AllreduceExchange, NamesAStoppedPolledRankWithinTenSecondsWhetherOrNotTheOthersWaitForIt) {
  for (const bool others_wait : {false, true}) {
    AllreduceJob job(3, AllreduceJob::Mode::polled_with_a_directory);
    job.run_for(2);
    job.ranks[2].stopped = true;
    job.ranks[0].outside_mpi = job.ranks[1].outside_mpi = others_wait;
    job.run_for(10);
    EXPECT_THAT(job.coverage().silent, ElementsAre(2)) << others_wait;
  }
}

TEST(AllreduceExchange, CarriesAnswersOfManyChunksInAnyOrderPastAStoppedRank) {
  AllreduceJob job(100);
  job.network->newest_message_first = true;
  job.run_for(1);
  job.ranks[7].stopped = true;
  job.ranks[0].messages->send_request({42});
  job.run_for(1);
  const auto payload_of = [](int rank) {
    std::string payload;
    for (int i = 0; i < 100 * rank; ++i) payload += std::to_string(i * rank);
    return payload;
  };
  for (int rank = 1; rank < 100; ++rank) {
    MessageChannel& channel = *job.ranks[static_cast<std::size_t>(rank)].messages;
    ASSERT_EQ(channel.receive_request().has_value(), rank != 7);
    if (rank != 7) channel.send_answers(rank, {{42, rank, 1, "host", payload_of(rank)}});
  }
  job.run_for(3);
  std::set<int> answered;
  for (const Answer& answer : job.ranks[0].messages->receive_answers()) {
    EXPECT_TRUE(answer.payload == payload_of(answer.rank)) << answer.rank;
    EXPECT_TRUE(answered.insert(answer.rank).second);
  }
  EXPECT_EQ(answered.size(), 98U);
}

TEST(AllreduceExchange, ARankThatWasLateForOneRequestStillGetsTheNext) {
  AllreduceJob job(2);
  job.ranks[1].stopped = true;
  for (const std::uint64_t id : {1U, 2U}) {
    job.ranks[0].messages->send_request({id});
    job.run_for(1);
  }
  job.ranks[1].stopped = false;
  job.run_for(1);
  EXPECT_EQ(job.ranks[1].messages->receive_request()->id, 2U);
}

TEST(AllreduceExchange, DropsAnAnswerToAnEarlierRequest) {
  AllreduceJob job(2);
  job.ranks[0].messages->send_request({1});
  job.run_for(1);
  job.ranks[1].messages->send_answers(1, {{1, 1, 1, "host", "late"}});
  job.ranks[0].messages->send_request({2});
  job.run_for(1);
  EXPECT_THAT(job.ranks[0].messages->receive_answers(), IsEmpty());
  EXPECT_EQ(job.ranks[1].messages->receive_request()->id, 2U);
}

}  // namespace
}  // namespace rankbar::detail
