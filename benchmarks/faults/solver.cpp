// Links rankbar, with or without its sampling library, and marks no phases. With an argument, it
// asks for MPI_THREAD_MULTIPLE.

#include <cstdio>
#include <rankbar/mpi.hpp>

#include "fault.h"

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  rankbar::Job job = rankbar::mpi::join(MPI_COMM_WORLD);
  constexpr int steps = 1'000'000;
  const rankbar::Bar bar = job.bar("solve", {.work = rankbar::Work::lockstep, .total = steps});
  for (int step = 1; step <= steps; ++step) {
    do_local_work();
    double residual = 1.0 / step;
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) std::printf("step %d, residual %g\n", step, residual);
    bar.add();
  }
  job.close();
  MPI_Finalize();
}
