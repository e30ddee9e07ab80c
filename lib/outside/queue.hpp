#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "launch/slurm.hpp"

namespace rankbar::cli {

/// A job, or one task of an array, as squeue or sacct describes it.
struct QueuedJob {
  std::string id;      // "812", "812_3", or "812_[4-9]" for tasks that are all pending
  std::string number;  // its own, which differs from `id` for a task
  std::string name;
  detail::SlurmJob slurm;
  std::string reason;  // why it is pending
  std::optional<int> exit_code;
  int restarts = 0;
  int nodes = 1;
  double suspended_for = 0;  // in all, since its start
  std::filesystem::path folder;
  std::filesystem::path output;
  std::filesystem::path errors;
  std::filesystem::path script;  // as it was submitted; the file may have changed since

  bool is_pending() const { return slurm.state == "PENDING" || slurm.start == 0; }
  /// More than one for the pending tasks of an array.
  int tasks() const;
  /// Whether `other` is this job, or its array.
  bool is_called(const std::string& other) const;
};

bool is_slurm_id(const std::string& text);

/// This user's jobs, and those that have just ended, from one query. Nothing if squeue does not
/// answer, or is not installed.
std::optional<std::vector<QueuedJob>> own_queue();
/// For a job that is another user's, or that squeue has forgotten. An array gives its tasks.
std::vector<QueuedJob> look_up_job(const std::string& id);

}  // namespace rankbar::cli
