#pragma once

// Each of these runs a scheduler's command, which may take minutes.

#include <optional>

#include "launch/launch.hpp"
#include "os/child.hpp"

namespace rankbar::detail {

/// When a job or a step began, and when it will be ended. Unix times, or zero for none.
struct TimeSpan {
  double start = 0;
  double end = 0;
};

/// The one that ends first.
TimeSpan first_to_end(const TimeSpan& one, const TimeSpan& other);

struct SchedulerAnswer {
  TimeSpan span;
  /// The job has the variables of an array's task, but is none.
  bool is_no_task = false;
  TimeSpan step = {};    // the step's own limit, if it has one
  double suspended = 0;  // for so long, which has postponed both ends
};

/// Nothing if the scheduler gives no answer. `last` is its latest one. Throws std::system_error.
using AskTimeLeft = std::optional<SchedulerAnswer>(const Launch& launch, const Strings& environment,
                                                   const std::optional<SchedulerAnswer>& last);
AskTimeLeft ask_slurm_time_left;
AskTimeLeft ask_flux_time_left;
AskTimeLeft ask_pbs_time_left;

}  // namespace rankbar::detail
