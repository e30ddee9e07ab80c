#pragma once

#include <algorithm>
#include <optional>

#include "exchange/stop_coordinator.hpp"

namespace rankbar::detail {

/// How long before the time limit rank 0 proposes a stop. `margin` is RANKBAR_STOP_MARGIN, and
/// `step` is the longest step or pause so far, which may have been a checkpoint.
inline double time_needed_to_stop(double limit, std::optional<double> margin, double step,
                                  const StopTiming& timing) {
  const double to_save = margin.value_or(std::max(std::min(300.0, limit / 10), 1.5 * step));
  // The step under way has to end. Polled ranks hear of the stop only then, and take one more.
  const double to_agree = (timing.any_polled ? 2 : 1) * step + 2 * timing.latency + 0.5;
  // A polled rank may pass the proposed call before it hears of it, and a second attempt follows.
  const double to_try_again = timing.any_polled ? timing.attempt_time() + timing.latency : 0;
  return to_save + to_agree + to_try_again;
}

}  // namespace rankbar::detail
