#pragma once

#include <cstdint>
#include <optional>

namespace rankbar::detail {

/// Of work that ends when its residual falls to the target, or at the limit on its steps.
struct Convergence {
  std::optional<double> residual = std::nullopt;
  std::optional<double> target = std::nullopt;
  std::optional<double> limit = std::nullopt;

  bool ends_the_work() const { return target || limit; }
  bool operator==(const Convergence&) const = default;
};

/// The iterations inside one step.
struct InnerProgress {
  double count = 0;
  Convergence convergence = {};

  bool operator==(const InnerProgress&) const = default;
};

/// What a solver has said about one pass, besides its count.
struct SolverState {
  Convergence convergence = {};
  std::optional<InnerProgress> inner = std::nullopt;
  std::optional<bool> converged = std::nullopt;
  std::optional<std::int64_t> diverged_at = std::nullopt;  // the count at the first NaN
};

}  // namespace rankbar::detail
