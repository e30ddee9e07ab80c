#pragma once

// What schedulers, launchers and runtimes print when a job ends badly, whatever its program.

#include <array>
#include <string_view>

#include "status/validity.hpp"

namespace rankbar::cli {

struct LastWords {
  std::string_view text;
  std::string_view cause = {};  // empty if the line itself says it best
};

/// Of two that a line holds, the first counts.
inline constexpr std::array<LastWords, 19> last_words{{
    {"DUE TO TIME LIMIT ***", detail::time_limit_cause},
    {"PBS: job killed: walltime", detail::time_limit_cause},
    {"TERM_RUNLIMIT: job killed", detail::time_limit_cause},
    {"DUE TO PREEMPTION ***", "preempted by SLURM"},
    {"DUE TO NODE FAILURE", "one of its nodes failed"},
    {"DUE TO JOB REQUEUE ***", "requeued by SLURM"},
    {" CANCELLED AT ", "cancelled in SLURM"},
    {"oom-kill event", "out of memory"},
    {"oom_kill event", "out of memory"},
    {"Segmentation fault"},
    {"Program received signal SIG"},
    {"forrtl: severe"},
    {"Fortran runtime error"},
    {"MPI_ABORT was invoked"},
    {"application called MPI_Abort"},
    {"BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES"},
    {" exited on signal "},
    {": Exited with exit code "},
    {"Traceback (most recent call last)", "an exception in Python"},
}};

}  // namespace rankbar::cli
