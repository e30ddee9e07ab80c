// Jobs that have no rounds.

#include <gmock/gmock.h>

#include <deque>

#include "link/gathering_exchange.hpp"
#include "link/link_ends.hpp"
#include "link/sending_exchange.hpp"
#include "runs/folder_meeting.hpp"
#include "status/summary.hpp"
#include "support/fake_clock.hpp"
#include "support/lone_rank.hpp"
#include "support/scratch_folder.hpp"

namespace rankbar::detail {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Some ranks of a job that meet in a real folder, on a virtual clock.
class LinkedJob {
 public:
  struct Rank {
    void close() {
      local.registry()->close();
      is_awaited = true;
    }
    bool is_over() const { return stage == Exchange::Stage::over; }

    LoneRank local;
    std::optional<LocalState> state;
    LinkEnds link;
    std::unique_ptr<Exchange> exchange;
    Exchange::Stage stage = Exchange::Stage::running;
    bool is_awaited = false;
    bool frozen = false;
  };

  explicit LinkedJob(int ranks) : size_(ranks) {}

  Rank& add(int number, const Waiting& waiting = {.timeout = 60}) {
    Rank& rank = ranks_.emplace_back();
    rank.state.emplace(rank.local.registry(), number, std::nullopt);
    if (number == 0)
      rank.link.server = std::make_shared<LinkServer>(clock_, LinkServer::Options{size_, true});
    if (number != 0)
      rank.link.client = std::make_shared<LinkClient>(clock_, LinkClient::Options{number, size_});
    auto meeting = std::make_unique<FolderMeeting>(
        RunSeries(folder.path / "job" / "run", true),
        FolderMeeting::Options{number, size_, rank.link.client, nullptr, true,
                               Worker::Runs::in_caller});
    if (number == 0) {
      rank.exchange = std::make_unique<GatheringExchange>(rank.link.server, std::move(meeting),
                                                          *rank.state, size_, 0.2, waiting);
    } else {
      rank.exchange = std::make_unique<SendingExchange>(rank.link.client, std::move(meeting),
                                                        *rank.state, number, size_, 0.2);
    }
    return rank;
  }

  double now() const { return clock_->time; }

  void run_until(double end, const std::function<void()>& each_tick = {}) {
    constexpr double tick = 0.25;
    for (; now() < end; clock_->time += tick) {
      if (each_tick) each_tick();
      for (Rank& rank : ranks_) {
        rank.local.set_time(now());
        if (rank.frozen || rank.is_over()) continue;
        rank.link.link()->step();
        rank.stage = rank.exchange->step({.now = now(), .is_awaited = rank.is_awaited}).stage;
        rank.exchange->use_link(now());
      }
    }
  }

  std::pair<Coverage, std::vector<BarStatus>> view(Rank* rank_0 = nullptr) {
    Rank& rank = rank_0 != nullptr ? *rank_0 : ranks_[0];
    const JobView seen = rank.exchange->view(now());
    return {seen.coverage, summarize(seen.merged, rank.state->labels, size_)};
  }

  const ScratchFolder folder;

 private:
  int size_;
  const std::shared_ptr<FakeClock> clock_ = std::make_shared<FakeClock>();
  std::deque<Rank> ranks_;
};

TEST(JobWithoutRounds, Rank0OfALargeJobWaitsForTheLastRankThatWorks) {
  LinkedJob job(4000);
  LinkedJob::Rank& first = job.add(0);
  LinkedJob::Rank& last = job.add(3999);
  first.local.bar("work").add(1);
  first.close();
  const Bar bar = last.local.bar("work");
  job.run_until(600, [&] { bar.add(); });
  EXPECT_FALSE(first.is_over());
  last.close();
  job.run_until(630);
  EXPECT_TRUE(first.is_over());
  EXPECT_EQ(job.view().second.at(0).count, 1 + 4 * 600);
}

TEST(JobWithoutRounds, ASilentRankStaysSilentWhenRank0IsHeldUp) {
  LinkedJob job(3);
  const std::array ranks{&job.add(0), &job.add(1), &job.add(2)};
  job.run_until(5);
  ranks[2]->frozen = true;
  job.run_until(20);
  ASSERT_THAT(job.view().first.silent, ElementsAre(2));
  ranks[0]->frozen = ranks[1]->frozen = true;
  job.run_until(40);
  ranks[0]->frozen = false;
  job.run_until(42);
  EXPECT_THAT(job.view().first.silent, ElementsAre(2));
  ranks[1]->frozen = ranks[2]->frozen = false;
  job.run_until(45);
  EXPECT_THAT(job.view().first.silent, IsEmpty());
}

TEST(JobWithoutRounds, ARank0WithoutBarsWaitsForALateRankOnlyIfThereIsSomethingToShow) {
  for (const bool has_bar : {true, false}) {
    LinkedJob job(3);
    LinkedJob::Rank& first = job.add(0, {60, Waiting::ForUnheard::if_any_has_a_bar});
    LinkedJob::Rank& second = job.add(1);
    if (has_bar) second.local.bar("work").add(1);
    second.close();
    job.run_until(1);
    first.close();
    job.run_until(2);
    EXPECT_EQ(first.is_over(), !has_bar);
    job.add(2).close();
    job.run_until(4);
    EXPECT_TRUE(first.is_over());
  }
}

TEST(JobWithoutRounds, Rank0WaitsForSlowStepsButNotForARankThatStandsStill) {
  LinkedJob job(2);
  LinkedJob::Rank& first = job.add(0);
  const Bar bar = job.add(1).local.bar("work");
  for (int step = 1; step <= 5; ++step) {
    job.run_until(100 * step);
    bar.add();
    if (step == 2) first.close();
  }
  job.run_until(790);
  EXPECT_FALSE(first.is_over());
  job.run_until(820);
  EXPECT_TRUE(first.is_over());
}

TEST(JobWithoutRounds, ARankOfALargeJobSendsEveryThreeSecondsAndIsNamedWithinTenOfFreezing) {
  LinkedJob job(10'000);
  job.add(0);
  LinkedJob::Rank& rank = job.add(7777);
  const Bar bar = rank.local.bar("work");
  job.run_until(10, [&] { bar.add(); });
  std::set<Count> counts;
  job.run_until(70, [&] {
    bar.add();
    counts.insert(job.view().second.at(0).count);
    ASSERT_LE(job.now() - static_cast<double>(*counts.rbegin()) / 4, 4);
    ASSERT_THAT(job.view().first.silent, IsEmpty());
  });
  EXPECT_LE(counts.size(), 22U);
  rank.frozen = true;
  job.run_until(80);
  EXPECT_THAT(job.view().first.silent, ElementsAre(7777));
}

TEST(JobWithoutRounds, ThousandsOfBarsArriveWholeAndAreNotSentAgain) {
  LinkedJob job(2);
  const LinkedJob::Rank& first = job.add(0);
  LinkedJob::Rank& rank = job.add(1);
  for (int name = 0; name < 1000; ++name) rank.local.bar(std::to_string(name)).add(3);
  job.run_until(30);
  EXPECT_EQ(std::ranges::count(job.view().second, 3, &BarStatus::count), 1000);
  for (const double later : {31.0, 32.0, 33.0}) rank.exchange->use_link(later);
  first.link.server->step();
  EXPECT_THAT(first.link.server->receive(Topic::update),
              testing::AllOf(testing::Not(IsEmpty()),
                             testing::Each(testing::Field(&Link::Message::bytes,
                                                          testing::SizeIs(testing::Lt(400))))));
}

TEST(JobWithoutRounds, EachRanksNthJobJoinsTheOthersNthWhoeverIsAhead) {
  for (const std::vector<int>& order : {std::vector{1, 1, 1, 0, 0, 0},
                                        {0, 0, 0, 1, 1, 1},
                                        {0, 1, 1, 0, 0, 1},
                                        {1, 0, 1, 0, 1, 0}}) {
    LinkedJob job(2);
    std::array<Count, 2> items{1, 1};
    std::vector<LinkedJob::Rank*> of_rank_0;
    for (const int number : order) {
      LinkedJob::Rank& rank = job.add(number, {});
      rank.local.bar("work").add(items.at(static_cast<std::size_t>(number)) *= 10);
      rank.close();
      if (number == 0) of_rank_0.push_back(&rank);
      job.run_until(job.now() + 1.5);
    }
    job.run_until(job.now() + 2);
    for (Count expected = 20; LinkedJob::Rank * rank : of_rank_0) {
      EXPECT_TRUE(rank->is_over());
      EXPECT_EQ(job.view(rank).second.at(0).count, std::exchange(expected, expected * 10))
          << testing::PrintToString(order);
    }
  }
}

}  // namespace
}  // namespace rankbar::detail
