#pragma once

#include <memory>

#include "mpi/mpi.hpp"
#include "rounds/transport.hpp"

namespace rankbar::detail {

/// Collective. Works on a duplicate of `comm`, so no message of the application's can match ours.
std::unique_ptr<Transport> make_mpi_transport(const MpiLibrary& mpi, MpiHandle comm);

}  // namespace rankbar::detail
