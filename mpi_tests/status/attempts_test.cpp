#include "status/attempts.hpp"

#include <gmock/gmock.h>

#include "output/phrases.hpp"

namespace rankbar::detail {
namespace {

/// In an allocation of which 800 s can be used, at one step a second.
Run attempt_at_work(const std::string& allocation, int requeues, double began, std::int64_t from,
                    std::int64_t to, State state) {
  Run run;
  Status& status = run.status;
  status.job = "work";
  status.ranks = 2;
  status.allocation = allocation;
  status.attempt = requeues;
  status.state = state;
  status.elapsed = static_cast<double>(to - from);
  status.time = run.written_at = began + status.elapsed;
  run.usable_time = 800;
  BarStatus& bar = status.bars.emplace_back();
  bar.name = "solve";
  bar.state = state;
  bar.count = to;
  bar.total = 3000;
  bar.fraction = static_cast<double>(to) / 3000;
  bar.rate = 1;
  if (state == State::running) bar.eta = static_cast<double>(3000 - to);
  return run;
}

TEST(Attempts, AddUpOverRequeuesAndChainedJobs) {
  std::vector runs{attempt_at_work("7", 0, 0, 0, 800, State::stopped)};
  EXPECT_EQ(attempts_text(overview_of(runs)),
            "attempt 1, 13m20s in all; needs about 3 more allocations");
  runs.push_back(attempt_at_work("7", 1, 5000, 800, 1600, State::stopped));
  runs.push_back(attempt_at_work("9", 0, 9000, 1600, 1700, State::running));
  EXPECT_EQ(attempts_text(overview_of(runs)),
            "attempt 3, 28m20s in all; needs about 1 more allocation");
  runs.back() = attempt_at_work("9", 0, 9000, 1600, 3000, State::done);
  EXPECT_EQ(attempts_text(overview_of(runs)), "attempt 3, 50m00s in all");
  EXPECT_EQ(overview_of(runs).state, State::done);
}

TEST(Attempts, StartAnewOnceTheWorkIsDone) {
  const Status status = overview_of({attempt_at_work("7", 0, 0, 0, 800, State::stopped),
                                     attempt_at_work("8", 0, 1000, 800, 3000, State::done),
                                     attempt_at_work("9", 0, 9000, 0, 50, State::running)});
  EXPECT_EQ(status.attempts->count, 1);
  EXPECT_EQ(status.attempts->elapsed, 50);
}

TEST(Attempts, AnEarlyStopDoesNotShortenLaterAllocations) {
  EXPECT_EQ(overview_of({attempt_at_work("7", 0, 0, 0, 30, State::stopped)}).attempts->more, 4);
}

TEST(Attempts, WithoutATimeLimitTheAllocationsAreUnknown) {
  auto run = attempt_at_work("", 0, 0, 0, 30, State::stopped);
  run.usable_time.reset();
  EXPECT_EQ(overview_of({run}).attempts->more, std::nullopt);
}

TEST(Attempts, ABarThatOnlyTheFirstHadDoesNotKeepTheJobStopped) {
  auto first = attempt_at_work("7", 0, 0, 0, 800, State::stopped);
  first.status.bars.emplace_back().name = "prepare";
  first.status.bars.back().state = State::done;
  const Status status = overview_of({first, attempt_at_work("7", 1, 5000, 800, 3000, State::done)});
  EXPECT_EQ(status.state, State::done);
  EXPECT_EQ(status.bars.size(), 2U);
}

}  // namespace
}  // namespace rankbar::detail
