#pragma once

#include <algorithm>
#include <optional>

#include "control/stop_coordinator.hpp"

namespace rankbar::detail {

/// How long before the time limit rank 0 proposes a stop. `margin` is RANKBAR_STOP_MARGIN, and
/// `step` is the longest step or pause so far, which may have been a checkpoint.
inline double time_needed_to_stop(double limit, std::optional<double> margin, double step,
                                  const StopTiming& timing) {
  const double to_save = margin.value_or(std::max(std::min(300.0, limit / 10), 1.5 * step));
  // The step under way has to end.
  return to_save + step + 2 * timing.latency + 0.5;
}

}  // namespace rankbar::detail
