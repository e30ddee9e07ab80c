// Usage: mpi_jobs solver|footprint|clock THREAD_LEVEL SECONDS
// Small MPI jobs whose figures benchmarks/table.py works up. Each line that they print is JSON. At
// the level -1, the ranks of `footprint` join without MPI.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <rankbar/mpi.hpp>
#include <string>
#include <thread>
#include <vector>

#include "usage.hpp"

namespace {

using namespace std::chrono_literals;

int rank = 0;

/// The same on all processes of a host.
double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::vector<int> numbers(int first, int count) {
  std::vector<int> all(static_cast<std::size_t>(count));
  std::iota(all.begin(), all.end(), first);
  return all;
}

/// Relaxation on a ring: sweeps over this rank's cells, then the edges are exchanged.
class Solver {
 public:
  /// Finds how many sweeps take 0.1 ms.
  Solver() {
    MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
    double fastest = INFINITY;
    for (int trial = 0; trial < 20; ++trial) {
      const double start = now();
      for (int sweep = 0; sweep < 1000; ++sweep) relax();
      fastest = std::min(fastest, (now() - start) / 1000);
    }
    sweeps_ = static_cast<int>(std::lround(1e-4 / fastest));
    MPI_Bcast(&sweeps_, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }

  void step() {
    for (int sweep = 0; sweep < sweeps_; ++sweep) relax();
    MPI_Sendrecv(&cells_[cells_.size() - 2], 1, MPI_DOUBLE, (rank + 1) % ranks_, 0, cells_.data(),
                 1, MPI_DOUBLE, (rank + ranks_ - 1) % ranks_, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }

 private:
  void relax() {
    for (std::size_t i = 1; i + 1 < cells_.size(); ++i)
      cells_[i] = (cells_[i - 1] + cells_[i + 1]) / 2;
  }

  std::vector<double> cells_ = std::vector<double>(500, 1.0);
  int ranks_ = 1;
  int sweeps_ = 1;
};

/// Two runs differ by more than rankbar costs, so this adds up the costs within one run: the time
/// inside `add`, and that of rankbar's threads. Joining and closing are not timed.
void solver(double seconds) {
  Solver solver;
  const auto steps = static_cast<std::int64_t>(seconds / 1e-4);
  rankbar::Job job = rankbar::mpi::join(MPI_COMM_WORLD);
  const rankbar::Bar bar = job.bar("solve", {.work = rankbar::Work::lockstep, .total = steps});
  const double start = now();
  const double cpu_before = cpu_of_rankbar();
  const double without_core_before = time_without_a_core();
  double in_add = 0;
  for (std::int64_t step = 0; step < steps; ++step) {
    solver.step();
    const double before = now();
    bar.add();
    const double after = now();
    in_add += (after - before) - (now() - after);  // less the time that reading the clock takes
  }
  const double time = now() - start;
  std::printf("{\"in_add\": %g, \"threads\": %g, \"without_core\": %g}\n", in_add / time,
              (cpu_of_rankbar() - cpu_before) / time,
              (time_without_a_core() - without_core_before) / time);
  job.close();
}

/// A trainer's usual bars, with phases, and an epoch every 10 s.
void footprint(double seconds, bool over_mpi) {
  for (int i = 0; i < 100; ++i) MPI_Barrier(MPI_COMM_WORLD);
  const double resident = mebibytes_of("VmRSS:");
  const double own = mebibytes_of("RssAnon:");
  const double start = now();
  rankbar::Job job =
      over_mpi ? rankbar::mpi::join(MPI_COMM_WORLD) : rankbar::Job::from_environment();
  const int epochs = static_cast<int>(seconds / 10);
  for (const int epoch :
       job.bar("epochs", {.work = rankbar::Work::lockstep}).track(numbers(0, epochs))) {
    const rankbar::Bar bar = job.bar("train", {.work = rankbar::Work::lockstep});
    const rankbar::Counter samples = bar.counter("samples");
    const auto first_step = std::chrono::steady_clock::now();
    for (const int step : bar.track(numbers(1, 200))) {
      std::this_thread::sleep_until(first_step + step * 50ms);
      samples.add(32);
    }
    std::printf("{\"rank\": %d, \"epoch\": %d, \"cpu\": %g, \"resident\": %g, \"own\": %g}\n", rank,
                epoch, cpu_of_rankbar() / (now() - start), mebibytes_of("VmRSS:") - resident,
                mebibytes_of("RssAnon:") - own);
  }
  job.close();
}

/// Every rank counts the ticks of the host's clock, so a count that is shown says when it was true.
void count_ticks(double seconds) {
  constexpr double tick = 0.02;
  rankbar::Job job = rankbar::mpi::join(MPI_COMM_WORLD);
  double start = now();
  MPI_Bcast(&start, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  if (rank == 0) std::printf("{\"start\": %.6f, \"tick\": %g}\n", start, tick);
  const auto ticks = static_cast<int>(seconds / tick);
  const rankbar::Bar bar = job.bar("clock", {.work = rankbar::Work::lockstep, .total = ticks});
  for (int count = 1; count <= ticks; ++count) {
    std::this_thread::sleep_for(std::chrono::duration<double>(start + count * tick - now()));
    bar.add();
  }
  job.close();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::string which = argv[1];
  int provided = 0;
  const int level = std::stoi(argv[2]);
  const double seconds = std::stod(argv[3]);
  MPI_Init_thread(nullptr, nullptr, std::max(level, 0), &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (which == "solver") solver(seconds);
  if (which == "footprint") footprint(seconds, level >= 0);
  if (which == "clock") count_ticks(seconds);
  MPI_Finalize();
}
