#include "gpu/world.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

struct SharedState {
  ncclUniqueId id;
  std::atomic<bool> posted;
};

// NOLINTBEGIN(concurrency-mt-unsafe): a rank has no other thread yet
int run_rank(World world, SharedState& shared, const std::function<int(World&)>& body) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  int gpus = 0;
  if (const cudaError_t code = cudaGetDeviceCount(&gpus); code != cudaSuccess || gpus == 0) {
    std::printf("skipped: there is no GPU (%s)\n", cudaGetErrorString(code));
    return no_gpu;
  }
  setenv("NCCL_SOCKET_IFNAME", "lo", 1);
  setenv("NCCL_IB_DISABLE", "1", 1);
  world.shares_a_gpu = gpus < world.size;
  // NCCL refuses two ranks on one GPU, unless it takes them to be on different hosts.
  if (world.shares_a_gpu) setenv("NCCL_HOSTID", ("rank" + std::to_string(world.rank)).c_str(), 1);
  must(cudaSetDevice(world.rank % gpus));
  if (world.rank == 0) {
    must(ncclGetUniqueId(&shared.id));
    shared.posted = true;
  }
  while (!shared.posted) usleep(1000);
  must(ncclCommInitRank(&world.comm, world.size, shared.id, world.rank));
  must(cudaStreamCreateWithFlags(&world.stream, cudaStreamNonBlocking));
  must(cudaMalloc(reinterpret_cast<void**>(&world.word), sizeof(double)));
  world.sum(0);  // NCCL connects its ranks at the first collective
  const int code = body(world);
  world.sum(0);
  must(ncclCommDestroy(world.comm));
  must(cudaFree(world.word));
  must(cudaStreamDestroy(world.stream));
  return code;
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace

void must(int code, const char* file, int line) {
  if (code == 0) return;
  std::printf("%s:%d: the call failed with code %d\n", file, line, code);
  std::fflush(stdout);
  std::_Exit(1);
}

void World::allreduce() const {
  must(ncclAllReduce(word, word, 1, ncclFloat64, ncclSum, comm, stream));
}

double World::sum(double own) const {
  must(cudaMemcpyAsync(word, &own, sizeof own, cudaMemcpyHostToDevice, stream));
  allreduce();
  must(cudaMemcpyAsync(&own, word, sizeof own, cudaMemcpyDeviceToHost, stream));
  must(cudaStreamSynchronize(stream));
  return own;
}

int run_ranks(int size, const std::function<int(World&)>& body) {
  auto* const shared = static_cast<SharedState*>(mmap(
      nullptr, sizeof(SharedState), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  for (int rank = 0; rank < size; ++rank) {
    if (fork() == 0) return run_rank({.rank = rank, .size = size}, *shared, body);
  }
  // Ranks that are left behind end with this process.
  for (int left = size, status = 0; left > 0; --left) {
    if (wait(&status) < 0 || !WIFEXITED(status)) return 1;
    if (WEXITSTATUS(status) != 0) return WEXITSTATUS(status);
  }
  return 0;
}
