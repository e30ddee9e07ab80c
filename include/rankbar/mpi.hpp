#pragma once

#include "rankbar/detail/mpi_join.hpp"
#include "rankbar/mpi.h"
#include "rankbar/rankbar.hpp"

namespace rankbar::mpi {

/// Collective over `comm`, which it duplicates. Works at every thread level; see docs/library.md.
/// Throws Error if MPI is not running, or `comm` is null or an intercommunicator.
[[nodiscard]] inline Job join(MPI_Comm comm, const Settings& settings = {}) {
  rankbar_mpi_library library{};
  rankbar_describe_mpi(&library);
  return detail::join_mpi(library, detail::handle_of(comm), settings);
}

}  // namespace rankbar::mpi
