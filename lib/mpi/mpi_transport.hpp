#pragma once

#include <mpi.h>

#include <memory>

#include "rounds/transport.hpp"

namespace rankbar::detail {

/// Collective. Works on a duplicate of `comm`, so no message of the application's can match ours.
std::unique_ptr<Transport> make_mpi_transport(MPI_Comm comm);

}  // namespace rankbar::detail
