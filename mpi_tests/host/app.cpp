// Formats with its own fmt while rankbar formats with another.

#include <fmt/format.h>

#include <rankbar/mpi.hpp>

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): it would fail the test
  MPI_Init(&argc, &argv);
  rankbar::Job job = rankbar::mpi::join(MPI_COMM_WORLD);
  rankbar::BarOptions options;
  options.total = 21;
  options.unit = fmt::format("fmt{:.0f}", FMT_VERSION / 10000.0);
  job.bar("convert", options).add(21);
  job.close();
  MPI_Finalize();
}
