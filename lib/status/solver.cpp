#include "status/solver.hpp"

#include <cmath>

#include "record/fields.hpp"
#include "record/numbers.hpp"

namespace rankbar::detail {

namespace {

std::optional<double> if_finite(std::optional<double> value) {
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<Count> as_count(std::optional<double> value) {
  return value ? std::optional(to_count(*value)) : std::nullopt;
}

}  // namespace

void apply_solver_state(const SolverState& solver, BarStatus& bar) {
  const bool is_running = bar.state == State::running;
  bar.residual = if_finite(solver.convergence.residual);
  bar.target = solver.convergence.target;
  bar.limit = as_count(solver.convergence.limit);
  if (const auto& inner = solver.inner; inner && is_running) {
    bar.inner = {to_count(inner->count), if_finite(inner->convergence.residual),
                 inner->convergence.target, as_count(inner->convergence.limit)};
  }
  if (!is_running) bar.converged = solver.converged;
  if (bar.state == State::done && !bar.converged)
    bar.converged = has_converged(solver.convergence, real(bar.count));
  if (!solver.convergence.ends_the_work()) return;
  bar.total.reset();
  bar.fraction.reset();
  bar.estimated = false;
  if (!is_running) return;
  const double flat_for = real(bar.count) - solver.descent.lowered_at;
  if (solver.descent.is_known() && solver.descent.lowest > 0 &&
      flat_for >= std::max(20.0, real(bar.count) / 2))
    bar.flat_for = to_count(flat_for);
  if (bar.limit >= bar.count && bar.rate > 0)
    bar.at_most = std::max(real(*bar.limit - bar.count) / *bar.rate, bar.eta_high.value_or(0));
}

}  // namespace rankbar::detail
