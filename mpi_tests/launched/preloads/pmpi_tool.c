// Another tool on MPI's profiling interface. It says how many allreduces it has seen.

#include <mpi.h>
#include <stdio.h>

static int calls;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): they differ between MPIs
int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  ++calls;
  return PMPI_Allreduce(in, out, count, type, op, comm);
}

int MPI_Finalize(void) {
  fprintf(stderr, "tool saw %d\n", calls);
  return PMPI_Finalize();
}
