#include "rounds/stream/step_schedule.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <vector>

namespace rankbar::detail {
namespace {

/// The exchange times by rank 0's clock. Rank 1's clock runs three times as fast, and unevenly.
std::vector<double> exchange_times(int steps, const std::function<double(int)>& step_time) {
  std::array ranks{StepSchedule(0.2), StepSchedule(0.2)};
  std::vector<double> times;
  PeriodProposal outcome;
  int voted_at = 0;
  double now = 0;
  for (int step = 0; step < steps; ++step) {
    now += step_time(step);
    for (StepSchedule& rank : ranks) {
      if (!rank.awaited_vote()) continue;
      EXPECT_EQ(rank.awaited_vote(), outcome.vote);
      EXPECT_GE(step - voted_at, 1024);
      rank.adopt(outcome.proposed_period);
    }
    const auto first = ranks[0].step(now);
    const auto second = ranks[1].step(3 * now + step % 7 * 1e-5);
    if (first.has_value() != second.has_value()) ADD_FAILURE() << "they differ at step " << step;
    if (first) times.push_back(now);
    if (first && second && first->vote != 0) {
      outcome = {second->vote, std::max(first->proposed_period, second->proposed_period)};
      voted_at = step;
    }
  }
  return times;
}

std::ptrdiff_t in_last(double seconds, const std::vector<double>& times) {
  return std::ranges::count_if(times, [&](double time) { return time > times.back() - seconds; });
}

TEST(StepSchedule, HasAnExchangeAtEverySlowStep) {
  EXPECT_EQ(exchange_times(5000, [](int /*step*/) { return 0.5; }).size(), 5000);
}

TEST(StepSchedule, SettlesOnAboutFiveExchangesASecondHoweverFastTheSteps) {
  for (const double step_time : {0.02, 0.001, 0.00005}) {
    const auto times =
        exchange_times(static_cast<int>(100 / step_time), [&](int /*step*/) { return step_time; });
    EXPECT_GE(in_last(20, times), 95) << step_time;
    EXPECT_LE(in_last(20, times), 125) << step_time;
  }
}

TEST(StepSchedule, FollowsAJobThatSlowsDown) {
  const auto times = exchange_times(24000, [](int step) { return step < 20000 ? 0.001 : 0.1; });
  EXPECT_GE(in_last(20, times), 95);
}

TEST(StepSchedule, ABurstOfFastStepsDoesNotSilenceTheSlowOnesAfterIt) {
  const auto times =
      exchange_times(6000, [](int step) { return step >= 2048 && step < 5000 ? 0.002 : 2; });
  EXPECT_GE(in_last(200, times), 100);
}

}  // namespace
}  // namespace rankbar::detail
