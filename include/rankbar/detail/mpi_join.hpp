#pragma once

#include "rankbar/detail/mpi_library.h"
#include "rankbar/job.hpp"

namespace rankbar::detail {

/// What `mpi::join` does, on the MPI that it is handed.
RANKBAR_API Job join_mpi(const rankbar_mpi_library& mpi, rankbar_mpi_handle comm,
                         const Settings& settings);

}  // namespace rankbar::detail
