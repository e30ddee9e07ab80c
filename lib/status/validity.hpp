#pragma once

// What a Status may claim, by the same rules in the job and in the command that reads it.

#include <optional>
#include <vector>

#include "rankbar/status.hpp"
#include "record/parts.hpp"
#include "record/pass_totals.hpp"

namespace rankbar::detail {

/// Of a job that RANKBAR_ABORT_AFTER has ended. `timeout` uses the same.
inline constexpr int abort_exit_code = 124;

/// The Status::cause of a job that SLURM has suspended.
inline constexpr std::string_view suspended_cause = "suspended by SLURM";
/// Starts that of a job that has yet to begin.
inline constexpr std::string_view pending_cause = "pending in SLURM";
/// The same, of one that has used up its time.
inline constexpr std::string_view time_limit_cause = "timed out at its time limit";
/// The count over the total. It is 1 only when all of a total that is no estimate has been counted.
std::optional<double> fraction_by_count(const BarStatus& bar);

/// Whether a pass has ended well, but short of its total or its source.
bool ended_short(const BarStatus& bar);

/// The alert that says that a running job is stuck, if there is one.
const Alert* stall_of(const Status& status);

bool has_diverged(const Status& status);

/// Whether the job does not use rankbar, and is known only from its log and from SLURM.
inline bool is_seen_from_outside(const Status& status) { return status.ranks == 0; }

/// For how long no bar has advanced, if that is unusual for this job: such a bar has no rate.
std::optional<double> standstill_of(const Status& status);

/// Of the job and its bars.
void drop_etas(Status& status);
/// Of the running bars and their counters.
void drop_rates(std::vector<BarStatus>& bars);
/// For when nothing more will be heard: a running bar keeps its count, and loses its rate and ETA.
void mark_stale(Status& status);

/// Takes back a Status's being stale, for a job that is known to be alive. It has no rate or ETA.
void keep_running(Status& status);

/// Takes time that has passed off the times until the limit.
void count_down(Status& status, double seconds);

}  // namespace rankbar::detail
