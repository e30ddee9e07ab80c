#include "alerts/time_limit.hpp"

#include <gtest/gtest.h>

namespace rankbar::detail {
namespace {

/// It will probably converge in 1,000 s, and would reach its limit on steps in a day.
BarStatus converging_bar() {
  BarStatus bar;
  bar.name = "scf";
  bar.count = 40;
  bar.elapsed = 2000;
  bar.target = 1e-6;
  bar.limit = 1800;
  bar.at_most = 86400;
  bar.eta = 1000;
  bar.eta_low = 400;
  bar.eta_high = 2500;
  return bar;
}

TEST(TimeLimit, IsNotRaisedByTheLimitOnStepsAlone) {
  BarStatus bar = converging_bar();
  EXPECT_FALSE(find_time_limit({bar}, 2000, 3000));
  bar.eta = bar.eta_low = bar.eta_high = std::nullopt;
  EXPECT_FALSE(find_time_limit({bar}, 2000, 10));
}

TEST(TimeLimit, NeedsEvenAnEarlyConvergenceToBeTooLate) {
  BarStatus bar = converging_bar();
  EXPECT_FALSE(find_time_limit({bar}, 2000, 500));
  EXPECT_EQ(
      find_time_limit({bar}, 2000, 300).value_or(Finding{}).text,
      R"("scf" will not finish in the 5m00s that the job has left; it needs --time=01:19:00)");
  bar.count = 4;
  EXPECT_FALSE(find_time_limit({bar}, 2000, 300));
}

TEST(TimeLimit, GoesByTheEtaItselfForWorkOfAKnownLength) {
  BarStatus bar = converging_bar();
  bar.target = bar.at_most = std::nullopt;
  EXPECT_TRUE(find_time_limit({bar}, 2000, 500));
}

}  // namespace
}  // namespace rankbar::detail
