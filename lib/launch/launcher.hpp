#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/file.hpp"

namespace rankbar::detail {

/// The process whose standard error finally receives ours: this process or torchrun, if ours is its
/// controlling terminal, or else an mpirun on this host that forwards it. isatty() cannot decide
/// this: Open MPI gives a rank a pseudo-terminal even for output to a file, and MPICH gives pipes.
std::optional<pid_t> owner_of_standard_error(const File& standard_error);

/// Whether a process is in its terminal's foreground, or is not under job control at all.
bool in_foreground(pid_t process);

/// Whether SLURM started this process as a batch script, not as a task of srun.
bool in_batch_step();

/// Seconds since Hydra's or SLURM's daemon above this process began, or else this process.
double age_of_starter();

/// The address of the mpiexec that started this process, if that was MPICH's.
std::optional<std::string> hydra_address();

}  // namespace rankbar::detail
