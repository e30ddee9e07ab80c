#pragma once

#include "eta/history.hpp"

namespace rankbar::detail {

/// Predicts the cost of a solver's or a trainer's next steps. Their cost follows the state of the
/// work, so the recent past says most, but how recent differs from job to job. Each window, from
/// the whole history down to its last 64th, is tried on the history itself, and is weighted by how
/// well it has predicted what came next.
struct WindowMix {
  WindowMix() = default;
  /// The history must span some progress and some time, which came in `steps` increments.
  WindowMix(const History& history, double steps);

  double shift = 0;   // log(future cost / mean cost so far)
  double error = 0;   // of the weighted windows' past predictions, on the same scale
  double weight = 0;  // from 0 to 1; it is high if they have predicted better than the mean cost
};

}  // namespace rankbar::detail
