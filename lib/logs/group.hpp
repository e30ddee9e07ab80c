#pragma once

// What the named groups of a program file's patterns stand for. docs/programs.md explains each.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace rankbar::cli {

// The groups of one match take effect in this order. Facts come first: they describe the whole run,
// and may also be in its input.
// clang-format off
#define RANKBAR_GROUPS(X) \
  X(start) X(end) X(more_steps) X(end_step) X(end_divisor) X(limit) X(epochs) X(inner_limit) \
  X(inner_target) X(start_year) X(start_month) X(start_day) X(start_hour) X(start_minute) \
  X(start_second) X(end_year) X(end_month) X(end_day) X(end_hour) X(end_minute) X(end_second) \
  X(run_years) X(run_months) X(run_days) X(run_hours) X(run_minutes) X(run_seconds) \
  X(runs_to_limit) X(has_steps) X(days_360) X(days_365) X(length) X(field) X(target) X(residual) \
  X(epoch) X(begun) X(step) X(time) X(date) X(finished) X(inner) X(inner_residual) X(finite) \
  X(diverged) X(started) X(timestamp) X(clock) X(inner_clock) X(took) X(inner_took) X(step_ms) \
  X(duration) \
  X(name) X(input) X(run_end) X(converged) X(unconverged) X(complete) X(stopped) X(failed)
// clang-format on

#define RANKBAR_ENUMERATOR(name) name,
#define RANKBAR_NAME(name) std::string_view(#name),
enum class Group : std::uint8_t { RANKBAR_GROUPS(RANKBAR_ENUMERATOR) };
inline constexpr std::array group_names{RANKBAR_GROUPS(RANKBAR_NAME)};
#undef RANKBAR_NAME
#undef RANKBAR_ENUMERATOR
#undef RANKBAR_GROUPS

constexpr bool is_fact(Group group) { return group <= Group::days_365; }
/// A fact that holds once its group has matched, whatever the text.
constexpr bool is_flag(Group group) { return is_fact(group) && group >= Group::runs_to_limit; }

/// A group's name. `target_force` and `residual_force` belong to the criterion "force".
struct GroupName {
  Group group = Group::step;
  std::string_view criterion = {};
};

inline std::optional<GroupName> group_named(std::string_view name) {
  const auto* found = std::ranges::find(group_names, name);
  if (found != group_names.end()) return GroupName{static_cast<Group>(found - group_names.begin())};
  const std::string_view criterion = name.substr(name.find('_') + 1);
  if (name.starts_with("target_")) return GroupName{Group::target, criterion};
  if (name.starts_with("residual_")) return GroupName{Group::residual, criterion};
  return std::nullopt;
}

/// The value of each fact that is known.
class Facts {
 public:
  std::optional<double>& operator[](Group fact) { return values_.at(index_of(fact)); }
  const std::optional<double>& operator[](Group fact) const { return values_.at(index_of(fact)); }

  /// These, and those of `others` that these lack.
  Facts before(Facts others) const {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (values_[i]) others.values_[i] = values_[i];
    }
    return others;
  }

 private:
  static constexpr std::size_t index_of(Group fact) { return static_cast<std::size_t>(fact); }

  std::array<std::optional<double>, static_cast<std::size_t>(Group::days_365) + 1> values_{};
};

}  // namespace rankbar::cli
