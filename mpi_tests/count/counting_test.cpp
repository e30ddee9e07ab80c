#include <gmock/gmock.h>

#include <cmath>
#include <forward_list>
#include <latch>
#include <thread>

#include "support/lone_rank.hpp"

namespace rankbar::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Counting, IsExactWithMoreLiveThreadsThanCells) {
  constexpr int threads = 200;
  LoneRank rank;
  const Bar bar = rank.bar("a");
  std::latch all_alive(threads);
  std::vector<std::thread> workers;
  workers.reserve(threads);
  for (int i = 0; i < threads; ++i) {
    workers.emplace_back([&] {
      all_alive.arrive_and_wait();
      for (int n = 0; n < 5000; ++n) {
        bar.add();
        bar.cover(2);
      }
    });
  }
  EXPECT_LE(rank.pass().added, threads * 5000);
  for (std::thread& worker : workers) worker.join();
  EXPECT_EQ(rank.pass().added, threads * 5000);
  EXPECT_EQ(rank.pass().covered, threads * 10000);
}

TEST(Counting, IsExactOverManyShortLivedThreads) {
  LoneRank rank;
  const Bar bar = rank.bar("a");
  for (int i = 0; i < 800; ++i) std::thread([&] { bar.add(3); }).join();
  EXPECT_EQ(rank.pass().added, 2400);
}

TEST(Counting, IgnoresWhatComesAfterFinish) {
  LoneRank rank;
  const Bar bar = rank.bar("a");
  const Counter tokens = bar.counter("tokens");
  bar.add(5);
  tokens.add(7);
  bar.finish();
  bar.add();
  tokens.add();
  const PassSample pass = rank.pass();
  EXPECT_EQ(pass.added, 5);
  EXPECT_EQ(pass.metrics.at(0).count, 7);
}

TEST(Counting, NeverGoesBelowZeroOrPassesOnANonsenseSource) {
  LoneRank rank;
  const Bar bar = rank.bar("a");
  bar.add(5);
  bar.add(-2);
  EXPECT_EQ(rank.pass().added, 3);
  bar.add(-9);
  bar.cover(std::nan(""));
  EXPECT_EQ(rank.pass().added, 0);
  EXPECT_EQ(rank.pass().covered, 0);
}

TEST(Counting, CoverToSetsThePositionThatCoverAddsTo) {
  LoneRank rank;
  const Bar bar = rank.bar("a", {.source = std::size_t{100}});
  bar.cover(10);
  bar.cover_to(40);
  bar.cover(2.5);
  EXPECT_EQ(rank.pass().covered, 42.5);
}

TEST(Counting, AGaugeIsUnsetUntilSetEvenToNan) {
  LoneRank rank;
  const Bar bar = rank.bar("a");
  const Gauge loss = bar.gauge("loss");
  EXPECT_FALSE(rank.pass().metrics.at(0).gauge);
  loss.set(std::nan(""));
  EXPECT_TRUE(rank.pass().metrics.at(0).gauge);
}

TEST(Counting, APollRequestRunsOnceAndOnlyOnThePollingThread) {
  int polls = 0;
  LoneRank rank(std::make_shared<PollRequest>(this_thread(), [&] { ++polls; }));
  const Bar bar = rank.bar("a");
  bar.add();
  rank.registry()->request_poll();
  std::thread([&] { bar.add(); }).join();
  EXPECT_EQ(polls, 0);
  bar.add();
  bar.add();
  EXPECT_EQ(polls, 1);
  EXPECT_EQ(rank.pass().added, 4);
}

TEST(Passes, OpeningANameAgainEndsThePassAndStartsTheNext) {
  LoneRank rank;
  Bar bar = rank.bar("a");
  bar.add(4);
  bar = rank.bar("a");
  bar.add();
  const BarSample sample = rank.registry()->sample().bars.at(0);
  EXPECT_EQ(std::pair(sample.latest.pass, sample.latest.added), std::pair(2L, 1L));
  EXPECT_FALSE(sample.latest.ended_at);
  EXPECT_EQ(sample.previous.value().added, 4);
}

TEST(Passes, MayBeNumberedButOnlyRise) {
  LoneRank rank;
  for (const auto& [given, taken] : {std::pair{0, 0}, {7, 7}, {3, 8}}) {
    const Bar bar = rank.bar("a", {.pass = given});
    EXPECT_EQ(rank.pass().pass, taken);
  }
  EXPECT_THAT(rank.warnings(), ElementsAre(HasSubstr("pass 3 after pass 7")));
}

TEST(Passes, FailWhenAnExceptionUnwindsTheBar) {
  LoneRank rank;
  const auto work = [&] {
    const Bar bar = rank.bar("a");
    throw std::runtime_error("out of memory");
  };
  EXPECT_THROW(work(), std::runtime_error);
  EXPECT_TRUE(rank.pass().failed);
}

TEST(Options, ThatMakeNoSenseAreNamedAndIgnored) {
  LoneRank rank;
  const Bar bar = rank.bar("a", {.total = -1, .source = std::nan(""), .initial = -5});
  const PassSample pass = rank.pass();
  EXPECT_FALSE(pass.total || pass.source || pass.initial != 0);
  EXPECT_THAT(rank.warnings(),
              ElementsAre(HasSubstr("total -1"), HasSubstr("source nan"), HasSubstr("initial -5")));
}

TEST(Limits, RefuseClearlyAndLeaveWhatFitsWorking) {
  LoneRank rank;
  rank.bar(std::string(limits::name_bytes + 1, 'x')).add();
  std::vector<Bar> bars;
  for (std::size_t i = 0; i <= limits::running_bars; ++i)
    bars.push_back(rank.bar(std::to_string(i)));
  for (std::size_t i = 0; i <= limits::metrics_per_bar; ++i)
    bars[0].counter(std::to_string(i)).add();
  const RankSample sample = rank.registry()->sample();
  EXPECT_EQ(sample.bars.size(), limits::running_bars);
  bars.clear();
  for (std::size_t i = 0; i <= limits::bar_names; ++i) rank.bar(std::to_string(i)).add();
  EXPECT_EQ(rank.registry()->sample().bars.size(), limits::bar_names);
  EXPECT_THAT(rank.warnings(),
              ElementsAre(HasSubstr("longer than 255 bytes"), HasSubstr("at most 256 bars at once"),
                          HasSubstr("at most 64 counters and gauges"),
                          HasSubstr("at most 4096 bar names")));
  rank.bar("0").add(9);
  EXPECT_EQ(rank.pass().added, 9);
}

TEST(Track, CountsFinishedBodiesAndTakesARangesSizeAsTheTotal) {
  LoneRank rank;
  const Bar bar = rank.bar("a");
  std::vector<int> items{1, 2, 3};
  for (int& item : bar.track(items)) {
    if (item == 3) break;
    item = 0;
  }
  EXPECT_THAT(items, ElementsAre(0, 0, 3));
  EXPECT_EQ(rank.pass().added, 3);  // the item whose body breaks is done too
  EXPECT_EQ(rank.pass().total, 3);
}

TEST(Track, KeepsATemporaryBarAndRangeAliveAndNeedsNoSize) {
  LoneRank rank;
  int sum = 0;
  for (const int item : rank.bar("a").track(std::forward_list{1, 2, 3})) sum += item;
  const PassSample pass = rank.pass();
  EXPECT_EQ(sum, 6);
  EXPECT_EQ(pass.added, 3);
  EXPECT_TRUE(pass.ended_at && !pass.total);
}

TEST(Track, MarksFetchAgainstLoopBodyAndPhasesNest) {
  struct Stream {
    std::vector<std::uint32_t>* seen;
    int at = 0;
    Stream begin() const { return *this; }
    int end() const { return 2; }
    bool operator!=(int end) const { return at != end; }
    int operator*() const { return at; }
    void operator++() {
      seen->push_back(phases::present());
      ++at;
    }
  };
  phases::follow_this_thread();
  LoneRank rank;
  const std::uint32_t save = phases::index_of("save").value();
  std::vector<std::uint32_t> seen;
  for ([[maybe_unused]] const int item : rank.bar("a").track(Stream{&seen})) {
    {
      const Phase saving = Access::phase(save);
      seen.push_back(phases::present());
    }
    seen.push_back(phases::present());
  }
  EXPECT_THAT(seen, ElementsAre(save, body_phase, fetch_phase, save, body_phase, fetch_phase));
  EXPECT_EQ(phases::present(), no_phase);
}

TEST(Phases, OfAHelperThreadDoNotHideThoseOfTheThreadThatJoined) {
  phases::follow_this_thread();
  const std::uint32_t load = phases::index_of("load").value();
  const Phase loading = Access::phase(load);
  std::thread([&] {
    const Phase decoding = Access::phase(phases::index_of("decode").value());
    EXPECT_EQ(phases::present(), load);
  }).join();
}

}  // namespace
}  // namespace rankbar::detail
