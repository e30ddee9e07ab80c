#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "logs/dates.hpp"
#include "record/convergence.hpp"
#include "record/fields.hpp"
#include "record/numbers.hpp"

namespace rankbar::cli {

/// How a run says that it has ended. A later value overrules an earlier one.
enum class Ending : std::uint8_t { none, complete, stopped, failed };

using detail::Convergence;
using detail::InnerProgress;

/// How far a program says that it is.
struct Progress {
  std::int64_t pass = 1;  // rises when the positions start again, or aim at a new end
  std::optional<double> position = std::nullopt;
  double first = 0;        // the pass's first position, which was reached before it was measured
  std::int64_t moves = 0;  // how many steps have been printed since
  std::optional<double> end = std::nullopt;
  bool is_time = false;      // the position is not a count of steps
  bool has_resumed = false;  // the first position was further in than one step leads
  std::int64_t lines = 0;    // that had a position or an inner iteration, in all passes
  double last_rise = 0;

  // These three go with a time.
  std::optional<double> step = std::nullopt;
  double origin = 0;                                // the time at which nothing is done
  std::optional<Calendar> calendar = std::nullopt;  // for a date

  Convergence convergence = {};
  std::optional<InnerProgress> inner = std::nullopt;
  detail::Descent inner_descent = {};
  bool is_inner = false;  // the run has one step, and these are its iterations
  /// Where the input has several runs, and the length of some is not known.
  std::size_t stage = 0;
  std::size_t stages = 0;

  Ending ending = Ending::none;
  std::optional<bool> converged = std::nullopt;
  std::optional<std::int64_t> diverged_at = std::nullopt;  // a count

  /// Of steps.
  std::int64_t count() const {
    if (!position) return 0;
    if (is_time && !step) return 1 + moves;
    return detail::to_count(std::floor(is_time ? *step : *position));
  }

  detail::SolverState solver() const { return {convergence, inner, converged, diverged_at}; }
  /// A solver that adapts its time step stops at the step that is nearest to its end.
  bool is_within_a_step_of_the_end() const {
    return is_time && position && end && *position + 1.001 * last_rise >= *end;
  }

  /// Whether at least two more positions were to be printed.
  bool is_far_from_the_end() const { return position && end && *position + 2 * last_rise < *end; }

  bool operator==(const Progress&) const = default;
};

/// "lammps, stage 1 of 2" or "wrf at 2016-08-29 09:30:00". Empty if the bar's name says it all.
inline std::string label_of(const Progress& progress, const std::string& name) {
  if (progress.calendar && progress.position)
    return name + " at " + date_text(*progress.position, *progress.calendar);
  if (progress.stages < 2) return "";
  return name + ", stage " + std::to_string(progress.stage) + " of " +
         std::to_string(progress.stages);
}

}  // namespace rankbar::cli
