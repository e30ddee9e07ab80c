// A lockstep solver that stops when should_stop says so. Its settings are variables, named in
// `main`. Each rank writes "stop.RANK": the step at which it stopped, or 0. Each step and the save
// are collective, so ranks that disagreed would hang.

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <random>
#include <rankbar/mpi.hpp>
#include <string>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;

rankbar::Job job;

double setting(const char* name, double otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return text != nullptr ? std::stod(text) : otherwise;
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

void work_for(double seconds) {
  const Clock::time_point start = Clock::now();
  if (seconds > 0.0002) std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  while (seconds_since(start) < seconds) continue;
}

}  // namespace

int main() {
  const auto steps = static_cast<std::int64_t>(setting("STEPS", 1e9));
  const auto pass_length = std::min(steps, static_cast<std::int64_t>(setting("PASS_LENGTH", 1e9)));
  const double step_time = setting("STEP_TIME", 0.01);
  const double pause_chance = setting("PAUSES_A_SECOND", 0) * step_time;
  const double request_at = setting("REQUEST_AT", 1e9);
  const bool asks_on_a_thread = setting("ASKS_ON_A_THREAD", 0) != 0;
  const auto work = setting("SHARD", 0) != 0 ? rankbar::Work::shard : rankbar::Work::lockstep;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, static_cast<int>(setting("LEVEL", 0)), &provided);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const bool requests = rank == static_cast<int>(setting("REQUESTER", 0));
  std::minstd_rand random(static_cast<unsigned>(setting("SEED", 0) * 100 + rank + 1));
  job = setting("DIRECTORY", 0) != 0 ? rankbar::Job::from_environment()
                                     : rankbar::mpi::join(MPI_COMM_WORLD);
  std::signal(SIGUSR1, [](int /*signal*/) { job.request_stop(); });
  std::ofstream("pid." + std::to_string(rank)) << getpid();

  const Clock::time_point start = Clock::now();
  const rankbar::Bar passes = job.bar("passes", {.work = work, .total = steps / pass_length});
  std::int64_t step = 0;
  bool stops = false;
  while (step < steps && !stops) {
    const rankbar::Bar bar = job.bar("solve", {.work = work, .total = pass_length});
    do {
      work_for(step_time);
      if (std::bernoulli_distribution(std::min(0.3, pause_chance))(random))
        work_for(std::uniform_real_distribution(0.0, 1.5)(random));
      if (work == rankbar::Work::lockstep) MPI_Barrier(MPI_COMM_WORLD);
      bar.add();
      if (requests && seconds_since(start) >= request_at) job.request_stop();
      if (asks_on_a_thread) {
        std::thread([&] { stops = bar.should_stop(); }).join();
      } else {
        stops = bar.should_stop();
      }
    } while (++step % pass_length != 0 && !stops);
    if (step % pass_length == 0) passes.add();
  }
  int stays_true = 0;
  {
    const rankbar::Bar save = job.bar("save");
    const int own = passes.should_stop() && job.bar("later", {.total = 0}).should_stop() ? 1 : 0;
    MPI_Allreduce(&own, &stays_true, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    save.add();
  }
  std::ofstream("stop." + std::to_string(rank)) << (stops ? step : 0);
  job.close();
  MPI_Finalize();
  return stops && stays_true == 0 ? 1 : 0;
}
