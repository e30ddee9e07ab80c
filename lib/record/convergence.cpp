#include "record/convergence.hpp"

#include <algorithm>
#include <cmath>

namespace rankbar::detail {

void Descent::note(double count, const Convergence& now) {
  if (count < last_count) *this = {};
  if (!now.residual || !std::isfinite(*now.residual) || !(now.target > 0)) return;
  const double level = std::log(std::max(*now.residual, 1e-300)) - std::log(*now.target);
  if (!is_known()) *this = {level, level, count, level, count, level};
  last_count = count;
  highest = std::max(highest, level);
  lowest = std::min(lowest, level);
  // Healthy solvers start with a rise by orders of magnitude, and may rise again later.
  runs_away = level > first + std::log(1e6) && level > std::log(1e8);
  if (level > level_then - std::min(0.1, level_then / 20)) return;
  lowered_at = count;
  level_then = level;
}

void SolverState::update(double count, const SolverState& now) {
  convergence = now.convergence;
  inner = now.inner;
  converged = now.converged;
  diverged_at = now.diverged_at;
  descent.note(count, convergence);
  if (inner) inner_descent.note(inner->count, inner->convergence);
}

}  // namespace rankbar::detail
