#include "exchange/store/store_exchange.hpp"

#include <gmock/gmock.h>

#include <deque>

#include "exchange/store/host_store.hpp"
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
    Rank(const AsyncStoreClient::Options& options, std::shared_ptr<SnapshotStore> store,
         Waiting waiting)
        : state(local.registry(), options.rank, std::nullopt),
          exchange(std::make_unique<AsyncStoreClient>(
                       std::move(store), [](auto&&...) {}, options, Worker::Runs::in_caller),
                   state, options.rank, options.ranks, 0.2, std::move(waiting)) {}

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

  /// With no `ranks_a_host`, each rank writes for itself.
  explicit StoreJob(int ranks, int ranks_a_host = 0) : size_(ranks), ranks_a_host_(ranks_a_host) {}

  Rank& add(int rank, const Waiting& waiting = {.timeout = 60}) {
    const AsyncStoreClient::Options options{
        .rank = rank, .ranks = size_, .warns = false, .through_hosts = ranks_a_host_ > 0};
    std::shared_ptr<SnapshotStore> store = std::make_shared<FakeStore>(storage);
    if (ranks_a_host_ > 0 && rank != 0) {
      store = std::make_shared<HostStore>(std::move(store), std::to_string(rank / ranks_a_host_),
                                          [this] { return 1000 + now_; });
    }
    return ranks_.emplace_back(options, std::move(store), waiting);
  }

  double now() const { return now_; }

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
  int ranks_a_host_;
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

TEST(StoreExchange, ASilentRankStaysSilentWhenRank0IsHeldUp) {
  StoreJob job(3);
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

/// Rank 0 and two whole hosts of a job of 10,000 ranks, which take four steps a second.
struct TwoHosts : testing::Test {
  TwoHosts() {
    for (int rank = 7; rank < 24; ++rank) {
      StoreJob::Rank& added = job.add(rank == 7 ? 0 : rank);
      ranks.emplace(rank == 7 ? 0 : rank,
                    std::pair(&added, added.local.bar("work", {.work = Work::lockstep})));
    }
    run_until(30);
  }

  void run_until(double end, const std::function<void()>& each_tick = {}) {
    job.run_until(end, [&] {
      for (const auto& [rank, one] : ranks) one.second.add();
      if (each_tick) each_tick();
    });
  }

  StoreJob job{10'000, 8};
  std::map<int, std::pair<StoreJob::Rank*, Bar>> ranks;
};

TEST_F(TwoHosts, HaveOneWriterEachAndCountsUnder15SecondsOld) {
  job.storage->writers.clear();
  run_until(300, [&] {
    const auto [coverage, bars] = job.view();
    const double age = job.now() - static_cast<double>(bars.at(0).count) / 4;
    ASSERT_LE(age, 15);
    ASSERT_LE(age, coverage.age + 0.5);
    ASSERT_THAT(coverage.silent, IsEmpty());
  });
  EXPECT_THAT(job.storage->writers, ElementsAre(0, 8, 16));
}

TEST_F(TwoHosts, NameEachFrozenRankAloneWithin30Seconds) {
  // The first two are the speaker and its successor. Each freezes at another point of the period.
  // An alert may wait 5 s more for its stacks.
  std::vector<int> frozen;
  for (const int rank : {8, 9, 12, 10, 15, 11, 13, 14, 16}) {
    ranks.at(rank).first->frozen = true;
    frozen.push_back(rank);
    run_until(job.now() + 24.5, [&] {
      ASSERT_THAT(job.view().first.silent, testing::IsSubsetOf(frozen)) << job.now();
    });
    EXPECT_THAT(job.view().first.silent, testing::UnorderedElementsAreArray(frozen));
  }
}

TEST_F(TwoHosts, NeedNoSpeakerForARanksLastCount) {
  ranks.at(8).first->frozen = true;
  ranks.at(9).first->close();
  job.storage->writers.clear();
  job.run_until(30.5);
  EXPECT_TRUE(job.storage->writers.contains(9));
}

}  // namespace
}  // namespace rankbar::detail
