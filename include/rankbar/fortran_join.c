// For a Fortran program whose MPI rankbar cannot find by itself: one that is linked statically, or
// that derives from neither MPICH nor Open MPI. Compile this file with that MPI's mpicc, and link
// the object into the program. It takes the place of the library's function.

#include <rankbar/mpi.h>

int rankbar_mpi_join_fortran(MPI_Fint comm, const rankbar_settings* settings, rankbar_job** job) {
  int begun = 0;
  int ended = 0;
  MPI_Initialized(&begun);
  MPI_Finalized(&ended);
  return rankbar_mpi_join(begun && !ended ? MPI_Comm_f2c(comm) : MPI_COMM_NULL, settings, job);
}
