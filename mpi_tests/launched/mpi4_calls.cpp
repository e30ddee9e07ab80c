// An MPI program that knows nothing of rankbar, and waits in calls that are easily missed. Rank 0
// first has an error thrown at it, and then stays outside MPI until the file "go" exists.

#include <mpi.h>
#include <unistd.h>

#include <stdexcept>

namespace {

void throw_error(MPI_Comm* /*comm*/, int* /*code*/, ...) { throw std::runtime_error(""); }

}  // namespace

int main() {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm twin = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &twin);
  MPI_Errhandler throwing = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(throw_error, &throwing);
  MPI_Comm_set_errhandler(twin, throwing);
  try {
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1000, 0, twin);
  } catch (const std::runtime_error&) {
    while (access("go", F_OK) != 0) usleep(20'000);
  }
#if MPI_VERSION >= 4
  MPI_Allreduce_c(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
#endif
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Finalize();
}
