#include "measure/wait_meter.hpp"

#include <gtest/gtest.h>

#include "preload/calls.hpp"
#include "preload/page_reader.hpp"

namespace rankbar::detail {
namespace {

struct SampledProgram {
  /// Takes 20 samples a second, and calls `each` before each.
  WaitRecord run_for(
      int seconds, const std::function<void(int)>& each = [](int) {}) {
    for (int i = 0; i < 20 * seconds; ++i) {
      each(i);
      meter.observe(now += 0.05, waits_in(page));
    }
    return meter.share(0);
  }

  WaitMeter meter{std::nullopt};
  RankbarPage page{1, 0, 0, 0, 0, 0, 0, 0, {}};
  double now = 0;
};

TEST(WaitMeter, TheShareFollowsTheLastHalfMinute) {
  SampledProgram program;
  const auto in_mpi = [&](int of_four) {
    return [&program, of_four](int i) { program.page.call = i % 4 < of_four ? 1 : 0; };
  };
  EXPECT_NEAR(*program.run_for(600, in_mpi(1)).live.recent_share, 0.25, 0.01);
  EXPECT_NEAR(*program.run_for(120, in_mpi(3)).live.recent_share, 0.75, 0.02);
}

TEST(WaitMeter, TheRegularShareLeavesOutAWaitForACheckpoint) {
  SampledProgram program;
  const WaitRecord waits = program.run_for(300, [&](int i) {
    const bool in_checkpoint = i % 200 >= 100;
    program.page.call = in_checkpoint || i % 4 == 0 ? 1 : 0;
    if (!in_checkpoint) ++program.page.completed;
  });
  EXPECT_NEAR(*waits.live.recent_share, 0.625, 0.05);
  EXPECT_NEAR(waits.reals.share, 0.25, 0.02);
}

TEST(WaitMeter, TheRegularShareEndsWhenTheProgramGoesOnWithoutCommunicating) {
  SampledProgram program;
  const WaitRecord before = program.run_for(60, [&](int i) {
    program.page.call = i % 2 == 0 ? 1 : 0;
    ++program.page.completed;
  });
  EXPECT_NEAR(before.reals.share, 0.5, 0.02);
  EXPECT_NEAR(program.run_for(10).reals.share, 0.5, 0.02);
  EXPECT_EQ(program.run_for(10).reals.share, 0);
}

TEST(WaitMeter, FailedPollsAreWaitingUntilTheyCease) {
  SampledProgram program;
  program.page.last_poll = 1;
  const WaitRecord polling = program.run_for(10, [&](int) { ++program.page.polls; });
  EXPECT_EQ(call_name(*polling.live.call), "MPI_Send");
  EXPECT_NEAR(*polling.live.quiet, 10, 0.1);
  EXPECT_EQ(program.run_for(3).counts.waiting, 0);
}

TEST(WaitMeter, TheTimeoutIsLongAtTheStartAndAfterALongPause) {
  SampledProgram program;
  const auto communicate = [&](int) { ++program.page.completed; };
  EXPECT_EQ(*program.run_for(1, communicate).live.timeout, 1200);
  EXPECT_EQ(*program.run_for(10, communicate).live.timeout, 120);
  program.run_for(100);
  EXPECT_NEAR(*program.run_for(1, communicate).live.timeout, 200, 1);
}

TEST(WaitMeter, ANumberThatTheProgramHasOverwrittenNamesNoCall) {
  SampledProgram program;
  program.page.call = 1U << 30;
  EXPECT_EQ(program.run_for(1).counts.waiting, 0);
}

}  // namespace
}  // namespace rankbar::detail
