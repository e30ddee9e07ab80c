#ifndef RANKBAR_MPI_H
#define RANKBAR_MPI_H

#include <mpi.h>

#include "rankbar/rankbar.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Collective over `comm`, which it duplicates. Works at every thread level; see docs/library.md.
/// `settings` may be NULL. After an error `*job` is NULL.
RANKBAR_API int rankbar_mpi_join(MPI_Comm comm, const rankbar_settings* settings,
                                 rankbar_job** job);

/// The same, for a communicator's Fortran handle.
RANKBAR_API int rankbar_mpi_join_fortran(MPI_Fint comm, const rankbar_settings* settings,
                                         rankbar_job** job);

#ifdef __cplusplus
}
#endif

#endif
