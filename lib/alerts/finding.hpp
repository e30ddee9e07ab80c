#pragma once

// A finding is a reason for an alert, seen in one view of the job. A false accusation is worse than
// none, so each rule names a rank only on evidence that a healthy one would not produce.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "rankbar/status.hpp"
#include "record/convergence.hpp"
#include "record/job_view.hpp"
#include "record/rank_locations.hpp"

namespace rankbar::detail {

/// Each kind has a file of its name in this folder.
enum class AlertKind {
  slow,
  stalled,
  silent,
  ran_out,
  overrun,
  time_limit,
  failed,
  quiet,
  diverged
};

/// As in Alert::kind, and in the order of the enum.
inline constexpr std::array alert_names{"slow",       "stalled", "silent", "ran_out", "overrun",
                                        "time_limit", "failed",  "quiet",  "diverged"};
inline const char* name_of(AlertKind kind) {
  return alert_names.at(static_cast<std::size_t>(kind));
}

/// Whether an alert is about counts, and so is still true after its run has ended.
inline bool outlasts_its_run(std::string_view kind) {
  return kind == name_of(AlertKind::ran_out) || kind == name_of(AlertKind::overrun) ||
         kind == name_of(AlertKind::diverged);
}

struct Finding {
  AlertKind kind = AlertKind::stalled;
  Key subject = 0;  // with `kind`, tells one alert from another
  std::vector<int> ranks;
  std::string text;
  double hold = 1;    // seconds it must last before it is raised
  double linger = 1;  // seconds it must be gone before it clears
  /// "no progress for 2m", if the whole job stands still. A Verdict then completes the text.
  std::string standstill = {};
  std::vector<StackGroup> stacks = {};
};

inline constexpr std::size_t most_named_ranks = 64;
inline constexpr std::string_view cannot_tell_which_rank =
    ", and rankbar cannot tell which rank holds it up";

/// Whether a phase's name says that a rank in it is waiting for others.
bool names_a_wait(std::string_view phase);

struct Evidence {
  const Snapshot& merged;
  const Labels& labels;
  const RankLocations& locations;
  int ranks = 0;
  std::optional<double> stall_after = std::nullopt;

  /// In quotes, and safe to print.
  std::string name_of(Key key) const;
  bool is_waiting_phase(Key key) const { return names_a_wait(name_of(key)); }
};

/// Applies the rules below, and leaves out what a more serious finding explains.
std::vector<Finding> find_all(const Evidence& evidence, const Coverage& coverage);

// These three rest on counts, which stay true as they age.
std::optional<Finding> find_overrun(Key key, const PassRecord& pass, const Evidence& evidence);
std::optional<Finding> find_ran_out(Key key, const BarRecord& bar, const Evidence& evidence);
/// `stalled`, for the bars that keep counting while their source stands still.
std::vector<Finding> find_stuck_sources(const Evidence& evidence);

// These two need a fresh view of every rank.
std::optional<Finding> find_stall(const Evidence& evidence);
std::vector<Finding> find_slow_ranks(const Evidence& evidence);

/// Whether a rank that waits for the share `own` of its time works much longer than ranks that wait
/// for `rest`, by more than chance explains when each of `ranks` shares rests on `samples`.
bool works_longer(double own, double rest, double samples, double ranks);

/// For a job under `rankbar run`, which the launcher may keep running after a rank has failed.
std::optional<Finding> find_failed_programs(const Evidence& evidence);
/// `failed`, for the first Python rank that an exception has ended.
std::optional<Finding> find_first_error(const Evidence& evidence);
/// For a program under `rankbar run` that has long printed no progress, but is not stalled.
std::optional<Finding> find_quiet_program(const Evidence& evidence);
/// `silent`, for a program under `rankbar run` that a signal has stopped.
std::optional<Finding> find_stopped_programs(const Evidence& evidence);
/// For the bar `name`.
std::optional<Finding> find_divergence(const std::string& name, const SolverState& solver);
/// `diverged`, for a trainer's loss.
std::optional<Finding> find_bad_loss(const Evidence& evidence);
Finding silence_of(const std::vector<int>& ranks, double seconds, const Evidence& evidence);
/// For a job whose other ranks rank 0 does not hear.
Finding unheard_stall(double seconds);

/// "GPU 12%, CPU 100%; the others have GPU 95%", with the readings in which `rank` stands out.
/// Empty if there is none.
std::string hardware_of_straggler(const Snapshot& merged, int rank);

}  // namespace rankbar::detail
