#pragma once

// For callers that include no mpi.h, which are Fortran and mpi4py: the MPI is found among the
// libraries that the program has loaded. These throw rankbar::Error.

#include "mpi/mpi.hpp"

namespace rankbar::detail {

/// Fills in the functions. `library` is from dlopen, or is RTLD_DEFAULT.
void find_mpi_functions(MpiLibrary& mpi, void* library);

/// An MPI with the binary interface of MPICH, such as Intel's, Cray's and MVAPICH, or of Open MPI.
class LoadedMpi {
 public:
  LoadedMpi();

  const MpiLibrary& library() const { return library_; }
  /// MPI_Comm_f2c, but MPI_COMM_NULL while MPI is not running.
  MpiHandle comm_of(int fortran_comm) const;

 private:
  MpiLibrary library_{};
  rankbar_mpi_function comm_f2c_ = nullptr;  // null if both languages have the same handles
};

}  // namespace rankbar::detail
