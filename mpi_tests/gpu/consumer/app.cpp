// A user's program, for a machine that has CUDA's and NCCL's libraries but no GPU.

#include <cstdio>
#include <rankbar/cuda.hpp>
#include <rankbar/nccl.hpp>

int main() {
  rankbar::Job job;
  try {
    job = rankbar::nccl::join(nullptr);
  } catch (const rankbar::Error& error) {
    std::puts(error.what());
    job = rankbar::Job::from_environment();
  }
  const rankbar::Bar bar = job.bar("work");
  for (int step = 0; step < 6; ++step) {
    rankbar::cuda::add(bar, 7, nullptr);
    rankbar::nccl::step(job, nullptr);
  }
  job.close();
}
