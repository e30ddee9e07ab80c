#include "eta/steps_to_converge.hpp"

#include <algorithm>
#include <cmath>

#include "record/numbers.hpp"

namespace rankbar::detail {

std::optional<StepsLeft> steps_to_converge(const Descent& descent, const Convergence& now,
                                           double count, double taken,
                                           std::optional<double> before) {
  std::optional<StepsLeft> steps;
  if (descent.is_known()) {
    // With a constant rate of fall, the steps left would be the steps so far times the way left
    // over the way done. Real residuals fall in bursts and then level off, so that ratio counts for
    // less.
    const double whole = std::max(descent.highest, 0.0) + 0.01;
    const double left = std::max(descent.lowest, 0.0);
    const double ratio = (left + 0.03 * whole) / (whole - left + 0.1 * whole);
    steps = {0.85 * (taken + 5) * std::sqrt(ratio), 0.7};
  }
  if (before > taken && now.target) {
    const double weight = steps ? 0.75 : 1;
    steps = {std::pow(*before - taken, weight) * std::pow(steps ? steps->median : 1, 1 - weight),
             0.45};
  }
  if (steps) steps->most = now.limit ? std::max(0.0, *now.limit - count) : 1e15;
  return steps;
}

ForecastRecord::Futures futures_of(const StepsLeft& steps, double cost, double rest) {
  // The cost is uncertain too, also where the limit decides.
  constexpr double deviation_of_cost = 0.2;
  ForecastRecord::Futures futures{};
  for (std::size_t i = 0; i < futures.size(); ++i) {
    const double normal = normal_quantile((real(i) + 0.5) / real(futures.size()));
    const double count =
        std::min(std::max(steps.median * std::exp(steps.deviation * normal), 1.0), steps.most);
    futures.at(i) =
        to_peak((std::max(0.0, count - 1) * cost + rest) * std::exp(deviation_of_cost * normal));
  }
  return futures;
}

}  // namespace rankbar::detail
