#pragma once

#include <rankbar/status.hpp>

#include "record/convergence.hpp"

namespace rankbar::detail {

/// Adds a bar's residual and what goes with it. A bar that ends by converging loses its total.
void apply_solver_state(const SolverState& solver, BarStatus& bar);

}  // namespace rankbar::detail
