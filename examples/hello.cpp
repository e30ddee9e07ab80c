#include <chrono>
#include <rankbar/mpi.hpp>
#include <thread>

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);  // plain MPI_Init works too
  rankbar::Job job = rankbar::mpi::join(MPI_COMM_WORLD);
  rankbar::Bar bar = job.bar("simulate", {.total = 300, .unit = "events"});  // this rank's share
  for (int i = 0; i < 300; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    bar.add();
  }
  job.close();  // waits for the other ranks, and prints the summary
  MPI_Finalize();
}
