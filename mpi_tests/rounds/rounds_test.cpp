#include "rounds/rounds.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <deque>
#include <random>

#include "measure/local_state.hpp"
#include "rounds/late_updates.hpp"
#include "status/summary.hpp"
#include "support/lone_rank.hpp"

namespace rankbar::detail {
namespace {

/// The protocol of several ranks, stepped by hand so that each may be left in any round.
class Cluster {
 public:
  struct Rank {
    Rank(int rank, int ranks)
        : state(local.registry(), rank, std::nullopt), rounds(ranks, Rounds::most_pages_at_close) {}
    LoneRank local;
    LocalState state;
    Rounds rounds;
  };

  explicit Cluster(int ranks) {
    for (int rank = 0; rank < ranks; ++rank) ranks_.emplace_back(rank, ranks);
  }

  Rank& operator[](int rank) { return ranks_[static_cast<std::size_t>(rank)]; }
  int size() const { return static_cast<int>(ranks_.size()); }

  static Pages start(Rank& rank) {
    const Snapshot& own = rank.state.own(rank.rounds.merged());
    return rank.rounds.fill(own, rank.state.labels);
  }
  Pages start_all() {
    Pages merged;
    for (Rank& rank : ranks_) {
      const Pages own = start(rank);
      merged.resize(own.size());
      for (std::size_t page = 0; page < own.size(); ++page) merge(merged[page], own[page]);
    }
    return merged;
  }
  void round() {
    const Pages merged = start_all();
    for (Rank& rank : ranks_) rank.rounds.absorb(merged, rank.state.labels, 0);
  }
  void close() {
    for (Rank& rank : ranks_) rank.local.registry()->close();
    for (int rounds = 0; !ranks_[0].rounds.over(); ++rounds) {
      ASSERT_LT(rounds, 20000);
      round();
    }
    for (const Rank& rank : ranks_) EXPECT_TRUE(rank.rounds.over());
  }
  std::vector<BarStatus> bars(int rank = 0) {
    return summarize((*this)[rank].rounds.merged(), (*this)[rank].state.labels, size());
  }

 private:
  std::deque<Rank> ranks_;
};

TEST(Rounds, CarryEveryRunningBarInTurnWhileNewNamesKeepComing) {
  Cluster cluster(2);
  std::vector<Bar> running;
  running.reserve(40);
  for (int i = 0; i < 40; ++i)
    running.push_back(cluster[i % 2].local.bar("running " + std::to_string(i)));
  for (int round = 0; round < 100; ++round) cluster.round();
  for (const Bar& bar : running) bar.add(7);
  // Of the three slots, two go to the running bars and one to the new names.
  for (int round = 0; round < 31; ++round) {
    for (int i = 0; i < 8; ++i)
      cluster[0].local.bar("brief " + std::to_string(8 * round + i)).add();
    cluster.round();
    if (round < 20) continue;
    EXPECT_EQ(std::ranges::count(cluster.bars(), 7, &BarStatus::count), 40);
  }
  EXPECT_GE(std::ranges::count(cluster.bars(), 1, &BarStatus::count), 30);
}

TEST(Rounds, StopTakingNamesAtTheJobsLimitAndStillEnd) {
  Cluster cluster(2);
  for (int rank = 0; rank < 2; ++rank) {
    for (int i = 0; i < 2100; ++i)
      cluster[rank].local.bar(std::to_string(rank) + " " + std::to_string(i)).add(2);
  }
  cluster.close();
  EXPECT_EQ(std::ranges::count(cluster.bars(), 2, &BarStatus::count), limits::bar_names);
}

TEST(Rounds, APassIsIdleUntilTheRanksThatNeverOpenedItClose) {
  Cluster cluster(3);
  for (int i = 0; i < 9; ++i) cluster[0].local.bar(std::to_string(i)).add();
  const auto settle_and_count = [&](State state) {
    for (int round = 0; round < 20; ++round) cluster.round();
    return std::ranges::count(cluster.bars(), state, &BarStatus::state);
  };
  EXPECT_EQ(settle_and_count(State::idle), 9);
  cluster[1].local.registry()->close();
  EXPECT_EQ(settle_and_count(State::idle), 9);
  cluster[2].local.registry()->close();
  EXPECT_EQ(settle_and_count(State::done), 9);
}

TEST(Rounds, ShowTheLatestPassAndNeverMixItWithAnother) {
  Cluster cluster(2);
  cluster[0].local.bar("a").add(10);
  const Bar behind = cluster[1].local.bar("a");
  behind.add(20);
  const Bar ahead = cluster[0].local.bar("a");
  ahead.add(1);
  for (int round = 0; round < 3; ++round) cluster.round();
  BarStatus bar = cluster.bars().at(0);
  EXPECT_EQ(std::tuple(bar.pass, bar.count, bar.ranks), std::tuple(2, 1, 1));
  EXPECT_FALSE(bar.previous);
  behind.finish();
  cluster.round();
  EXPECT_EQ(cluster.bars().at(0).previous.value().count, 30);
}

RC_GTEST_PROP(LateUpdates, AreExactWhereverTheRanksAreStuck, (std::uint64_t seed)) {
  std::mt19937_64 random(seed);
  Cluster cluster(5);
  const int frozen = 1 + static_cast<int>(random() % 4);
  const int names = 1 + static_cast<int>(random() % 7);
  std::map<std::pair<int, int>, Bar> bars;
  std::map<std::string, Count> truth;
  const auto work = [&](bool also_frozen) {
    for (int rank = 0; rank < cluster.size(); ++rank) {
      if (rank == frozen && !also_frozen) continue;
      const int name = static_cast<int>(random() % static_cast<unsigned>(names));
      if (!bars.contains({rank, name}))
        bars[{rank, name}] = cluster[rank].local.bar(std::to_string(name));
      const auto items = static_cast<Count>(random() % 100);
      bars[{rank, name}].add(items);
      truth[std::to_string(name)] += items;
    }
  };
  for (int round = 0; round < 40; ++round) {
    work(round < 10);
    cluster.round();
  }
  // The frozen rank started one more round, which only some of the others get to complete.
  const Pages merged = cluster.start_all();
  for (int rank = 0; rank < cluster.size(); ++rank) {
    if (rank == frozen || random() % 2 == 0) continue;
    cluster[rank].rounds.absorb(merged, cluster[rank].state.labels, 0);
    work(false);
    Cluster::start(cluster[rank]);
  }
  work(false);

  LateUpdates late;
  for (int number = 0; number < cluster.size(); ++number) {
    if (number == frozen) continue;
    Cluster::Rank& rank = cluster[number];
    Update update = update_of(number, rank.state.own(rank.rounds.merged()), rank.state.labels);
    rank.rounds.relate_to_rounds(update);
    late.add(decode_update(encode(update)), cluster[0].state.labels, 0);
  }
  late.drop_superseded(cluster[0].rounds.merged());
  Snapshot snapshot = late.without_outdated_shares(cluster[0].rounds.merged());
  late.add_to(snapshot);
  std::map<std::string, Count> shown;
  for (const BarStatus& bar : summarize(snapshot, cluster[0].state.labels, cluster.size()))
    shown[bar.name] = bar.count;
  RC_ASSERT(shown == truth);
}

}  // namespace
}  // namespace rankbar::detail
