// Saves its work before the job's time limit, and goes on from there in the next job:
//
//     srun checkpoint STATE_FILE STEPS MARGIN_SECONDS
//
// Status differs between ranks, and only rank 0 knows the time left. So rank 0 decides, and tells
// the others at a step that all agree on.

#include <chrono>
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

/// Collective.
bool time_to_stop(const rankbar::Job& job, int rank, double margin) {
  int stop = 0;
  if (rank == 0) {
    const auto left = job.status().time_left;
    stop = left && *left < margin ? 1 : 0;
  }
  MPI_Bcast(&stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
  return stop != 0;
}

void save(const std::string& path, std::int64_t step) {
  std::ofstream draft(path + ".new");
  draft.exceptions(std::ios::failbit | std::ios::badbit);
  draft << step << '\n';
  draft.close();
  std::filesystem::rename(path + ".new", path);
}

}  // namespace

int main(int argc, char** argv) try {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  if (argc != 4) throw std::invalid_argument("usage: checkpoint STATE_FILE STEPS MARGIN_SECONDS");
  const std::string path = argv[1];
  const std::int64_t steps = std::stoll(argv[2]);
  const double margin = std::stod(argv[3]);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  std::int64_t step = 0;
  if (rank == 0) std::ifstream(path) >> step;
  MPI_Bcast(&step, 1, MPI_INT64_T, 0, MPI_COMM_WORLD);

  rankbar::Job job = rankbar::mpi::join(MPI_COMM_WORLD);
  const rankbar::Bar bar = job.bar(
      "solve", {.work = rankbar::Work::lockstep, .total = steps, .initial = step, .unit = "steps"});
  for (; step < steps; ++step) {
    if (step % 20 == 0 && time_to_stop(job, rank, margin)) break;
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
