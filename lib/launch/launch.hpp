#pragma once

#include <optional>
#include <string>

#include "os/process.hpp"
#include "rankbar/status.hpp"

namespace rankbar::detail {

struct LaunchSystem;

/// Gives a program the id of the `rankbar run` that has started it, where no launcher gives one.
inline constexpr const char* wrapper_job_variable = "RANKBAR_RUN_JOB";

/// What the launcher's variables say about this process.
struct Launch {
  int rank = 0;
  int ranks = 1;
  /// The id that users know the job by: the scheduler's where there is one.
  std::string job;
  /// The same on all ranks that were started together.
  std::string step;
  /// Whether no other launch has had this `step`. A rerun of torchrun has the same as the last.
  bool step_is_unique = true;
  /// The id that SLURM's commands take for this job or array task; empty outside SLURM.
  std::string allocation;
  std::int64_t attempt = 0;  // times that SLURM has requeued it
  std::optional<ArrayTask> task;
  std::string complaint;  // a warning about an invalid variable
  /// As scancel takes it, if srun has started this process or its torchrun.
  std::string srun_step;
  std::int64_t cores = 1;  // of this rank, as far as the variables tell
  /// As `allocation`, but right even if the job has only inherited an array task's variables.
  std::string slurm_job;
  /// It is not rank 0, and nothing says how many ranks there are. It must then do nothing.
  bool is_lone_peer = false;
  const LaunchSystem* launcher = nullptr;
  const LaunchSystem* scheduler = nullptr;
};

/// This process's rank in a framework's process group, such as torch.distributed's.
struct Group {
  int rank = 0;
  int ranks = 1;
  std::string name;  // the same on all of them, and on a rerun
};

/// A framework's group wins where it differs from the launcher's. See `launch_systems` for the
/// rest.
Launch read_launch(const Variables& variables, const std::optional<Group>& group = {});

/// Whether the launcher says that some of the job's ranks run on other hosts.
bool spans_hosts(const Variables& variables, int ranks);
/// Whether it says that none does. It may say neither.
bool is_on_one_host(const Variables& variables, int ranks);

/// A whole variable as a number that is not negative.
std::optional<std::int64_t> number_in(const Variables& variables, const char* name);

}  // namespace rankbar::detail
