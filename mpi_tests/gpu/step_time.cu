// Usage: step_time RANKS MILLISECONDS BLOCKS
// Times steps of a kernel and an allreduce, in blocks of 100 that take turns with and without
// cuda::add and nccl::step. It does so before and after the ranks have voted on the period.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <rankbar/cuda.hpp>
#include <rankbar/nccl.hpp>
#include <string>
#include <vector>

#include "gpu/world.hpp"

namespace {

constexpr int block_steps = 100;

__global__ void grind(double* word, long long turns) {
  float x = static_cast<float>(*word);
  for (long long i = 0; i < turns; ++i) x = x * 0.5F + 1;
  if (x < 0) *word = x;  // never, but the compiler cannot know
}

struct Bench {
  /// Seconds a step.
  double time(int steps, bool reporting) {
    world.sum(0);
    const auto start = std::chrono::steady_clock::now();
    cudaLaunchConfig_t config{};
    config.gridDim = config.blockDim = dim3(1);
    config.stream = world.stream;
    for (int i = 0; i < steps; ++i) {
      must(cudaLaunchKernelEx(&config, grind, world.word, turns));
      world.allreduce();
      if (!reporting) continue;
      rankbar::cuda::add(bar, 1, world.stream);
      rankbar::nccl::step(job, world.stream);
      ++reported;
    }
    world.sum(0);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / steps;
  }

  void compare(const char* stage, int blocks) {
    std::vector<double> seconds[2];
    for (int block = 0; block < 2 * blocks; ++block) {
      seconds[block % 2].push_back(time(block_steps, block % 2 == 1));
    }
    for (std::vector<double>& times : seconds) std::sort(times.begin(), times.end());
    const double without = seconds[0][seconds[0].size() / 2];
    const double with = seconds[1][seconds[1].size() / 2];
    if (world.rank != 0) return;
    std::printf("%d ranks, %s: %.3f ms a step without rankbar, %.3f ms with it, %+.2f%%\n",
                world.size, stage, 1e3 * without, 1e3 * with, 100 * (with / without - 1));
  }

  World& world;
  rankbar::Job job = rankbar::nccl::join(world.comm, {.display = rankbar::Display::off});
  rankbar::Bar bar = job.bar("steps", {.work = rankbar::Work::lockstep});
  long long turns = 100000;
  long reported = 0;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return std::puts("usage: step_time RANKS MILLISECONDS BLOCKS"), 2;
  const double wanted = std::stod(argv[2]) / 1e3;
  const int blocks = std::stoi(argv[3]);
  return run_ranks(std::stoi(argv[1]), [&](World& world) {
    if (world.shares_a_gpu) {
      if (world.rank == 0)
        std::puts("skipped: ranks that share a GPU take turns, so need one each");
      return no_gpu;
    }
    Bench bench{world};
    for (int attempt = 0; attempt < 3; ++attempt) {
      const double step = world.sum(bench.time(10, false)) / world.size;
      bench.turns = 1 + static_cast<long long>(static_cast<double>(bench.turns) * wanted / step);
    }
    bench.compare("first steps", blocks);
    bench.time(2048, true);
    bench.compare("later steps", blocks);
    bench.job.close();
    return bench.job.status().bars.at(0).count == bench.reported ? 0 : 1;
  });
}
