#include <unistd.h>

#include <rankbar/mpi.hpp>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  rankbar::Job job = rankbar::mpi::join(MPI_COMM_WORLD);
  rankbar::Bar bar = job.bar("simulate", {.total = 300, .unit = "events"});  // this rank's share
  for (int i = 0; i < 300; ++i) {
    usleep(10'000);  // the work
    bar.add();
  }
  job.close();  // waits for the other ranks, and prints the summary
  MPI_Finalize();
}
