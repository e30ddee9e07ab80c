#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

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

bool has_ancestor_with_thread(std::string_view name);

/// The address of the mpiexec that started this process, if that was MPICH's.
std::optional<std::string> hydra_address();

}  // namespace rankbar::detail
