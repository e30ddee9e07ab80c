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

/// For work that has ended well after `count` steps. Nothing if the numbers do not show it.
inline std::optional<bool> has_converged(const Convergence& last, double count) {
  if (last.residual && last.residual <= last.target) return true;
  return last.limit && count >= *last.limit ? std::optional(false) : std::nullopt;
}

/// The iterations inside one step.
struct InnerProgress {
  double count = 0;
  Convergence convergence = {};

  bool operator==(const InnerProgress&) const = default;
};

/// How a residual has gone so far, as the logarithm of its ratio to the target.
struct Descent {
  double highest = 0;
  double lowest = 0;
  double lowered_at = 0;  // the count at which it last fell clearly
  double level_then = 0;
  double last_count = -1;  // negative until there is a residual
  double first = 0;
  bool runs_away = false;

  /// A count that falls starts it anew.
  void note(double count, const Convergence& now);
  bool is_known() const { return last_count >= 0; }
  bool operator==(const Descent&) const = default;
};

/// What a solver has said about one pass, besides its count.
struct SolverState {
  Convergence convergence = {};
  std::optional<InnerProgress> inner = std::nullopt;
  std::optional<bool> converged = std::nullopt;
  std::optional<std::int64_t> diverged_at = std::nullopt;  // the count at the first NaN
  Descent descent = {};
  Descent inner_descent = {};

  /// Takes what the solver says now, and keeps what is known of the way here.
  void update(double count, const SolverState& now);
};

}  // namespace rankbar::detail
