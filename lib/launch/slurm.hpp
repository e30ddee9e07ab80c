#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "os/child.hpp"

namespace rankbar::detail {

/// What squeue says of a job.
struct SlurmJob {
  /// Such as RUNNING or TIMEOUT. Empty if SLURM no longer knows the job.
  std::string state;
  // Unix times, or zero for none.
  std::int64_t start = 0;
  std::int64_t end = 0;
  std::string limit;        // as squeue writes it
  bool is_no_task = false;  // it belongs to no array

  bool is_suspended() const { return state == "SUSPENDED" || state == "STOPPED"; }
  /// Whether it runs, or may yet do so.
  bool is_alive() const;
};

/// What one of SLURM's commands prints on both outputs, with dates as Unix times. Throws
/// std::system_error.
std::string ask_slurm_with(const Strings& command, Strings environment, double timeout);

/// Nothing if there is no squeue, as is usual inside a container, or if it gives no answer within
/// `timeout` seconds. For an array, it describes a live task, or else one that did not complete.
std::optional<SlurmJob> ask_slurm(const std::string& id, Strings environment,
                                  double timeout) noexcept;

}  // namespace rankbar::detail
