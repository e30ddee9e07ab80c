#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "system/file.hpp"

namespace rankbar::detail {

/// The process whose standard error ours ends up on: this one or a torchrun if that is its
/// terminal, else an mpirun on this host that forwards it.
/// A rank's own descriptors tell nothing: Open MPI gives it a
/// pseudo-terminal even when the output goes to a file, and MPICH gives it pipes.
std::optional<pid_t> owner_of_standard_error(const File& standard_error);

/// Whether a process is in its terminal's foreground, or is not under job control at all.
bool in_foreground(pid_t process);

/// Whether SLURM started this process as a batch script, not as a task of srun.
bool in_batch_step();

struct ThreadInfo {
  std::string name;
  bool ended = false;
  bool stopped = false;  // by a signal or a debugger
};

/// Empty if there is no such process.
std::vector<ThreadInfo> threads_of(pid_t process);

bool has_ancestor_with_thread(std::string_view name);

/// The address of the mpiexec that started this process, if that was MPICH's.
std::optional<std::string> hydra_address();

}  // namespace rankbar::detail
