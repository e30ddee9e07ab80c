#pragma once

#include <optional>

#include "eta/futures.hpp"
#include "record/convergence.hpp"

namespace rankbar::detail {

/// A log-normal number of steps.
struct StepsLeft {
  double median = 0;
  double deviation = 0;  // of its logarithm
  double most = 0;       // by the limit
};

/// Until a residual reaches its target. `count` is the steps so far, of which `taken` belong to
/// this run. `before` is how many the pass before took to converge. Nothing if neither that nor a
/// residual is known.
std::optional<StepsLeft> steps_to_converge(const Descent& descent, const Convergence& now,
                                           double count, double taken,
                                           std::optional<double> before = std::nullopt);

/// Equally likely times left, if a step takes `cost` and the one under way has `rest` to go.
ForecastRecord::Futures futures_of(const StepsLeft& steps, double cost, double rest);

}  // namespace rankbar::detail
