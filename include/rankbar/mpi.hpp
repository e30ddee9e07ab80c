#pragma once

#include <mpi.h>

#include "rankbar/rankbar.hpp"

namespace rankbar::mpi {

/// Collective over `comm`, which it duplicates. Works at every thread level; see docs/library.md.
/// Throws Error if MPI is not running, or `comm` is null or an intercommunicator.
[[nodiscard]] RANKBAR_API Job join(MPI_Comm comm, const Settings& settings = {});

}  // namespace rankbar::mpi
