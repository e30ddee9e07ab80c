// Saves its work before the job's time limit, and goes on from there in the next job:
//
//     srun checkpoint STATE_FILE STEPS
//
// It also does so after `rankbar stop JOB`, and when any rank gets SIGUSR1.

#include <chrono>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <rankbar/mpi.hpp>
#include <string>
#include <thread>

namespace {

/// Stands for a step of a solver or a trainer.
void take_step() {
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  MPI_Barrier(MPI_COMM_WORLD);
}

rankbar::Job job;

void save(const std::string& path, std::int64_t step) {
  std::ofstream draft(path + ".new");
  draft.exceptions(std::ios::failbit | std::ios::badbit);
  draft << step << '\n';
  draft.close();
  std::filesystem::rename(path + ".new", path);
}

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  if (argc != 3) throw std::invalid_argument("usage: checkpoint STATE_FILE STEPS");
  const std::string path = argv[1];
  const std::int64_t steps = std::stoll(argv[2]);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  std::int64_t step = 0;
  if (rank == 0) std::ifstream(path) >> step;
  MPI_Bcast(&step, 1, MPI_INT64_T, 0, MPI_COMM_WORLD);

  job = rankbar::mpi::join(MPI_COMM_WORLD);
  std::signal(SIGUSR1, [](int /*signal*/) { job.request_stop(); });
  const rankbar::Bar bar = job.bar(
      "solve", {.work = rankbar::Work::lockstep, .total = steps, .initial = step, .unit = "steps"});
  for (; step < steps && !bar.should_stop(); ++step) {
    take_step();
    bar.add();
  }
  if (rank == 0) {
    save(path, step);
    std::cout << "saved at step " << step << " of " << steps << '\n';
  }
  job.close();
  MPI_Finalize();
  return 0;
} catch (const std::exception& error) {
  std::cerr << std::string("checkpoint: ") + error.what() + "\n";
  return 2;
}
