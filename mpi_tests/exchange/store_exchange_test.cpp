#include "exchange/store/store_exchange.hpp"

#include <gmock/gmock.h>

#include <deque>

#include "status/summary.hpp"
#include "support/fake_store.hpp"
#include "support/lone_rank.hpp"

namespace rankbar::detail {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Some ranks of a job that reports through a store, on a virtual clock.
class StoreJob {
 public:
  struct Rank {
    Rank(int rank, int ranks, const std::shared_ptr<FakeStorage>& storage, Waiting waiting)
        : state(local.registry(), rank, std::nullopt),
          exchange(std::make_unique<AsyncStoreClient>(
                       std::make_unique<FakeStore>(storage), [](auto&&...) {},
                       AsyncStoreClient::Options{.rank = rank, .ranks = ranks, .warns = false},
                       Worker::Runs::in_caller),
                   state, rank, ranks, 0.2, waiting) {}

    void close() {
      local.registry()->close();
      is_awaited = true;
    }
    bool is_over() const { return stage == Exchange::Stage::over; }

    LoneRank local;
    LocalState state;
    StoreExchange exchange;
    Exchange::Stage stage = Exchange::Stage::running;
    bool is_awaited = false;
    bool frozen = false;
  };

  explicit StoreJob(int ranks) : size_(ranks) {}

  Rank& add(int rank, Waiting waiting = {.timeout = 60}) {
    return ranks_.emplace_back(rank, size_, storage, waiting);
  }

  void run_until(double end, const std::function<void()>& each_tick = {}) {
    constexpr double tick = 0.25;
    for (; now_ < end; now_ += tick) {
      if (each_tick) each_tick();
      for (Rank& rank : ranks_) {
        rank.local.set_time(now_);
        if (!rank.frozen && !rank.is_over())
          rank.stage = rank.exchange.step({.now = now_, .is_awaited = rank.is_awaited}).stage;
      }
    }
  }

  std::pair<Coverage, std::vector<BarStatus>> view() {
    const JobView seen = ranks_[0].exchange.view(now_);
    return {seen.coverage, summarize(seen.merged, ranks_[0].state.labels, size_)};
  }

  const std::shared_ptr<FakeStorage> storage = std::make_shared<FakeStorage>();

 private:
  int size_;
  double now_ = 0;
  std::deque<Rank> ranks_;
};

TEST(StoreExchange, Rank0OfALargeJobWaitsForTheLastRankThatWorks) {
  StoreJob job(4000);
  StoreJob::Rank& first = job.add(0);
  StoreJob::Rank& last = job.add(3999);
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

TEST(StoreExchange, ARank0WithoutBarsWaitsForALateRankOnlyIfThereIsSomethingToShow) {
  for (const bool has_bar : {true, false}) {
    StoreJob job(3);
    StoreJob::Rank& first = job.add(0, {60, Waiting::ForUnheard::if_any_has_a_bar});
    StoreJob::Rank& second = job.add(1);
    if (has_bar) second.local.bar("work").add(1);
    second.close();
    job.run_until(1);
    first.close();
    job.run_until(2);
    EXPECT_EQ(first.is_over(), !has_bar);
    job.add(2).close();
    job.run_until(3);
    EXPECT_TRUE(first.is_over());
  }
}

TEST(StoreExchange, Rank0WaitsForSlowStepsButNotForARankThatStandsStill) {
  StoreJob job(2);
  StoreJob::Rank& first = job.add(0);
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

TEST(StoreExchange, BlamesARankThatStopsWritingButNoneWhileTheDiskIsFull) {
  StoreJob job(3);
  job.add(0);
  StoreJob::Rank& second = job.add(1);
  job.add(2);
  job.run_until(5);
  job.storage->is_full = true;
  job.run_until(60, [&] { EXPECT_THAT(job.view().first.silent, IsEmpty()); });
  EXPECT_FALSE(job.view().first.complete);
  job.storage->is_full = false;
  job.run_until(70, [&] { EXPECT_THAT(job.view().first.silent, IsEmpty()); });
  EXPECT_TRUE(job.view().first.complete);
  second.frozen = true;
  job.run_until(77);
  EXPECT_THAT(job.view().first.silent, ElementsAre(1));
}

}  // namespace
}  // namespace rankbar::detail
