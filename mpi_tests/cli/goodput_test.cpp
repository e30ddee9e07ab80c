#include "cli/report/goodput.hpp"

#include <gmock/gmock.h>

namespace rankbar::cli {
namespace {

using enum Goodput::Part;

/// An attempt that takes 10 s to start, and then a second for each step.
RunHistory attempt(double start, std::int64_t from, std::int64_t to, State state, double hang = 0) {
  Course course;
  course.start_up = 10;
  course.steps = static_cast<double>(to - from);
  course.hangs = hang;
  course.bar = "train";
  course.first_count = from;
  Status status;
  status.state = state;
  status.elapsed = course.start_up + course.steps + hang;
  status.time = start + status.elapsed;
  status.time_use.emplace(TimeUse{}).course = course;
  BarStatus& bar = status.bars.emplace_back();
  bar.name = "train";
  bar.state = state;
  bar.count = to;
  bar.total = 100;
  return {status};
}

TEST(Goodput, ThePartsOfARestartedJobAddUpToTheTimeFromItsStartToItsEnd) {
  const Goodput goodput =
      goodput_of({attempt(0, 0, 50, State::failed, 40), attempt(105, 30, 100, State::done)})
          .value();
  EXPECT_EQ(goodput.seconds, 185);
  EXPECT_EQ(goodput.steps_redone, 20);
  EXPECT_THAT(goodput.parts,
              testing::ElementsAre(100, 20, std::nullopt, std::nullopt, 40, 0, 5, 20, 0));
}

TEST(Goodput, TimeBetweenTwoAllocationsIsInNoPart) {
  std::vector runs{attempt(0, 0, 50, State::stopped), attempt(5000, 50, 100, State::done)};
  const Goodput goodput = goodput_of(runs).value();
  EXPECT_EQ(std::tuple(goodput.seconds, goodput.queued), std::tuple(120, 4940));
  EXPECT_EQ(goodput.parts[progress], 100);
}

TEST(Goodput, AnAttemptThatCountsFromZeroLosesWhatFollowsTheLastCheckpointIfOneWasSeen) {
  std::vector runs{attempt(0, 0, 50, State::failed), attempt(60, 0, 100, State::done)};
  EXPECT_EQ(goodput_of(runs).value().parts[redone], std::nullopt);
  runs[0][0].time_use.value().course.value().steps_since_checkpoint = 15;
  EXPECT_EQ(goodput_of(runs).value().parts[redone], 15);
  EXPECT_EQ(goodput_of(runs).value().steps_redone, std::nullopt);
}

TEST(Goodput, RunsSideBySideHaveNone) {
  EXPECT_FALSE(goodput_of({attempt(0, 0, 100, State::done), attempt(20, 0, 100, State::done)}));
}

}  // namespace
}  // namespace rankbar::cli
