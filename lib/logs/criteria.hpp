#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "logs/progress.hpp"
#include "logs/short_text.hpp"

namespace rankbar::cli {

/// The residuals that must all fall to their targets, such as a force and an energy, or one for
/// each field of a flow.
class Criteria {
 public:
  /// `name` may be a pattern for several fields. It also covers a vector's components, such as Ux.
  void set_target(std::string_view name, double target);
  void set_residual(std::string_view name, double residual);
  /// As `set_residual`, but only the first value of a field since `start_step` counts.
  void set_first_residual(std::string_view field, double residual);
  void start_step();
  /// Takes the targets of `others` for the names that have none.
  void add_targets_of(const Criteria& others);

  /// The residual that is furthest from its target, with that target.
  Convergence worst() const;

 private:
  struct Entry {
    ShortText<48> name;
    double value = 0;
    std::optional<double> target = std::nullopt;  // of a residual
    bool is_of_this_step = false;
  };

  struct Entries {
    /// Null if it is new, and there is no room for it.
    Entry* named(std::string_view name);

    std::array<Entry, 16> all{};
    std::size_t size = 0;
  };

  std::optional<double> target_for(std::string_view name) const;
  Entry* residual_named(std::string_view name);

  Entries targets_;
  Entries residuals_;
};

}  // namespace rankbar::cli
