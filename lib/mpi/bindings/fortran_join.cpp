// In an object of its own, so that a program can link include/rankbar/fortran_join.c in its place
// even from a static library.

#include <optional>

#include "api/bindings/c_errors.hpp"
#include "mpi/loaded_mpi.hpp"

extern "C" RANKBAR_API int rankbar_mpi_join_fortran(int comm, const rankbar_settings* settings,
                                                    rankbar_job** job) {
  using namespace rankbar::detail;
  if (job != nullptr) *job = nullptr;
  std::optional<LoadedMpi> mpi;
  const int code = c::guarded("rankbar_mpi_join", [&] { mpi.emplace(); });
  return mpi ? rankbar_mpi_join_with(&mpi->library(), mpi->comm_of(comm), settings, job) : code;
}
