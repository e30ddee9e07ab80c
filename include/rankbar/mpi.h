#ifndef RANKBAR_MPI_H
#define RANKBAR_MPI_H

// Joining over MPI. This header is compiled with the program's own MPI, and hands that to the
// library, so one build of rankbar serves every MPI.

#include <mpi.h>

#include "rankbar/detail/mpi_library.h"
#include "rankbar/rankbar.h"

#ifdef __cplusplus
#define RANKBAR_INLINE inline
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
extern "C" {
#else
#define RANKBAR_INLINE static inline
#endif

/// Not for direct use.
RANKBAR_INLINE void rankbar_describe_mpi(rankbar_mpi_library* mpi) {
  mpi->comm_null = (rankbar_mpi_handle)MPI_COMM_NULL;
  mpi->comm_self = (rankbar_mpi_handle)MPI_COMM_SELF;
  mpi->byte = (rankbar_mpi_handle)MPI_BYTE;
  mpi->int64 = (rankbar_mpi_handle)MPI_INT64_T;
  mpi->max = (rankbar_mpi_handle)MPI_MAX;
  mpi->errors_return = (rankbar_mpi_handle)MPI_ERRORS_RETURN;
  mpi->request_null = (rankbar_mpi_handle)MPI_REQUEST_NULL;
  mpi->any_source = MPI_ANY_SOURCE;
  mpi->thread_serialized = MPI_THREAD_SERIALIZED;
  mpi->thread_multiple = MPI_THREAD_MULTIPLE;
#define RANKBAR_MPI_TAKE(name) mpi->name = (rankbar_mpi_function)MPI_##name;
  RANKBAR_MPI_FUNCTIONS(RANKBAR_MPI_TAKE)
#undef RANKBAR_MPI_TAKE
}

/// Collective over `comm`, which it duplicates. Works at every thread level; see docs/library.md.
/// `settings` may be NULL. After an error `*job` is NULL.
RANKBAR_INLINE int rankbar_mpi_join(MPI_Comm comm, const rankbar_settings* settings,
                                    rankbar_job** job) {
  rankbar_mpi_library mpi;
  rankbar_describe_mpi(&mpi);
  return rankbar_mpi_join_with(&mpi, (rankbar_mpi_handle)comm, settings, job);
}

/// The same, for a communicator's Fortran handle.
RANKBAR_API int rankbar_mpi_join_fortran(MPI_Fint comm, const rankbar_settings* settings,
                                         rankbar_job** job);

#ifdef __cplusplus
}

namespace rankbar::detail {
inline rankbar_mpi_handle handle_of(MPI_Comm comm) { return (rankbar_mpi_handle)comm; }
}  // namespace rankbar::detail
#pragma GCC diagnostic pop
#endif
#undef RANKBAR_INLINE

#endif
