#include "inspect/mpi_sampler.hpp"

#include <gtest/gtest.h>

namespace rankbar::detail {
namespace {

struct SampledProgram {
  /// Takes 20 samples a second, and calls `each` before each.
  MpiSample run_for(
      int seconds, const std::function<void(int)>& each = [](int) {}) {
    std::optional<MpiSample> last;
    for (int i = 0; i < 20 * seconds; ++i) {
      each(i);
      last = sampler.observe(now += 0.05, page);
    }
    return last.value();
  }

  MpiSampler sampler{std::nullopt};
  RankbarPage page{1, 0, 0, 0, 0, 0};
  double now = 0;
};

TEST(MpiSampler, TheShareFollowsTheLastHalfMinute) {
  SampledProgram program;
  const auto in_mpi = [&](int of_four) {
    return [&program, of_four](int i) { program.page.call = i % 4 < of_four ? 1 : 0; };
  };
  EXPECT_NEAR(program.run_for(600, in_mpi(1)).share, 0.25, 0.01);
  EXPECT_NEAR(program.run_for(120, in_mpi(3)).share, 0.75, 0.02);
}

TEST(MpiSampler, FailedPollsAreWaitingUntilTheyCease) {
  SampledProgram program;
  program.page.last_poll = 1;
  const MpiSample polling = program.run_for(10, [&](int) { ++program.page.polls; });
  EXPECT_STREQ(polling.call, "MPI_Send");
  EXPECT_NEAR(polling.quiet, 10, 0.1);
  EXPECT_STREQ(program.run_for(3).call, "");
}

TEST(MpiSampler, TheTimeoutIsLongAtTheStartAndAfterALongPause) {
  SampledProgram program;
  const auto communicate = [&](int) { ++program.page.completed; };
  EXPECT_EQ(program.run_for(1, communicate).timeout, 1200);
  EXPECT_EQ(program.run_for(10, communicate).timeout, 120);
  program.run_for(100);
  EXPECT_NEAR(program.run_for(1, communicate).timeout, 200, 1);
  program.now += 3600;  // the job was suspended
  EXPECT_LT(program.run_for(1).quiet, 2.1);
}

TEST(MpiSampler, ANumberThatTheProgramHasOverwrittenNamesNoCall) {
  SampledProgram program;
  program.page.call = 1U << 30;
  EXPECT_STREQ(program.run_for(1).call, "");
}

}  // namespace
}  // namespace rankbar::detail
