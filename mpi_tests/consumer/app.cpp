// C++17, with sizes of every kind and no cast.

#include <rankbar/mpi.hpp>
#include <vector>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const std::vector<int> items(21, 1);
  rankbar::Job job = rankbar::mpi::join(MPI_COMM_WORLD);
  rankbar::BarOptions options;
  options.source = items.size();
  options.initial = 0;
  const rankbar::Bar bar = job.bar("consume", options);
  const rankbar::Counter sizes = bar.counter("sizes");
  bar.set_total(items.size());
  for (const int item : bar.track(items)) {
    const rankbar::Phase phase = job.phase("eat");
    bar.cover(item);
    sizes.add(items.size());
  }
  rankbar::BarOptions solver;
  solver.target = 1e-6;
  solver.limit = 300;
  const rankbar::Bar solve = job.bar("solve", solver);
  for (int step = 1; step <= 20; ++step) {
    solve.add();
    solve.residual(1.0 / (1 << step));
  }
  job.close();
  MPI_Finalize();
}
