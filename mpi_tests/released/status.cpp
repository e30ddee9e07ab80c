// Written for the first release. Rank 0 prints what it reads, then the JSON.

#include <array>
#include <iostream>
#include <rankbar/mpi.hpp>

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  rankbar::Job job = rankbar::mpi::join(MPI_COMM_WORLD, {.name = "released", .time_limit = 3600});

  const rankbar::Bar read = job.bar("read", {.unit = "files"});
  const rankbar::Counter bytes = read.counter("bytes");
  for ([[maybe_unused]] const int file : read.track(std::array<int, 21>{})) bytes.add(100);

  job.bar("solve", {.work = rankbar::Work::lockstep, .total = 5}).add(5);
  const rankbar::Bar solve = job.bar(
      "solve", {.work = rankbar::Work::lockstep, .source = 3.5, .initial = 2, .unit = "steps"});
  solve.set_label("second");
  for (int step = 0; step < 7; ++step) {
    const rankbar::Phase phase = job.phase("step");
    solve.add();
    solve.cover(0.5);
    solve.gauge("loss").set(rank + 1);
    if (job.status().ranks != 2) return 1;
  }
  job.close();

  const rankbar::Status status = job.status();
  if (rank == 0) {
    std::cout << status.name << ": " << status.ranks << " ranks, "
              << (status.state == rankbar::State::done ? "done\n" : "not done\n");
    for (const rankbar::BarStatus& bar : status.bars) {
      std::cout << bar.name << " [" << bar.label << "] pass " << bar.pass << ": " << bar.count
                << '/' << bar.total.value_or(-1) << ' ' << bar.unit << ", " << bar.finished
                << " finished";
      for (const auto& [name, counter] : bar.counters)
        std::cout << ", " << name << ' ' << counter.count;
      for (const auto& [name, value] : bar.gauges) std::cout << ", " << name << ' ' << value;
      std::cout << '\n';
    }
    std::cout << rankbar::to_json(status) << '\n';
  }
  MPI_Finalize();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
