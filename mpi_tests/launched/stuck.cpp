// A solver in which rank 1 gets stuck at step 30, in the way that the first argument names, while
// the others wait in MPI. The second is MPI's thread level. It goes on once "go" exists, and "pipe"
// has data. The tests find a line by the word in its comment.

#include <alloca.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <rankbar/mpi.hpp>
#include <string>

namespace mesh {

volatile int sink = 0;

/// Blocks on a named pipe. Its stack has an array whose size is known only as it runs.
[[gnu::noinline]] void load(std::size_t size, const char* password) {
  char* buffer = static_cast<char*>(alloca(size));
  const int file = open("pipe", O_RDWR);
  sink = static_cast<int>(read(file, buffer, size)) + password[0];  // READ
}

template <class Number>
struct Refiner {
  [[gnu::noinline]] void spin(Number turns) const {
    while (access("go", F_OK) != 0)
      for (Number i = 0; i < turns; ++i) sink = 1;  // SPIN
  }
};

[[gnu::noinline]] void refine() {
  std::array<volatile unsigned char, 300'000> larger_than_a_perf_sample;
  larger_than_a_perf_sample[0] = 1;
  Refiner<long>().spin(1'000'000'000);  // REFINE
  sink = larger_than_a_perf_sample[0];
}

}  // namespace mesh

int main(int /*count*/, char** arguments) {
  const std::string fault = arguments[1];
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, std::stoi(arguments[2]), &provided);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::ofstream("pid." + std::to_string(rank)) << getpid();
  rankbar::Job job = rankbar::mpi::join(MPI_COMM_WORLD);
  const rankbar::Bar bar = job.bar("solve", {.work = rankbar::Work::lockstep, .total = 60});
  for (int step = 0; step < 60; ++step) {
    usleep(20'000);
    const bool is_stuck = rank == 1 && step == 30;
    if (is_stuck && fault == "read") mesh::load(fault.size() * 100, "hunter2");  // LOAD
    if (is_stuck && fault == "spin") mesh::refine();
    if (is_stuck && fault == "receive")
      MPI_Recv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);  // BARRIER
    bar.add();
  }
  job.close();
  MPI_Finalize();
}
