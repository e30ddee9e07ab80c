#include "cuda/calls.hpp"
#include "nccl/tray_kernels.hpp"

namespace rankbar::detail {
namespace {

// Enough for the trips over PCIe to overlap.
constexpr unsigned tray_threads = 256;

__global__ void rankbar_pick_up(volatile Tray* tray, Cargo* cargo, Ballot ballot) {
  const bool first = threadIdx.x == 0;
  const Tray::Word version = first ? tray->version : 0;
  __threadfence_system();
  __syncthreads();
  const Tray::Word offered = first ? tray->turn : 0;
  for (unsigned i = threadIdx.x; i < Tray::load_words; i += blockDim.x)
    cargo->load[i] = tray->out[i];
  __threadfence_system();
  __syncthreads();
  if (!first) return;
  // If the host was writing meanwhile, turn 0 has all ranks drop this exchange.
  const Tray::Word turn = version % 2 == 0 && tray->version == version ? offered : 0;
  cargo->highest_turn = turn;
  cargo->lowest_turn = ~turn;
  cargo->wish = ballot.wish;
  tray->begun = ++cargo->exchanges;
}

__global__ void rankbar_deliver(volatile Tray* tray, Cargo* cargo, Ballot ballot) {
  const Tray::Word turn = cargo->highest_turn;
  const bool news = turn == ~cargo->lowest_turn && turn > cargo->delivered;
  const bool first = threadIdx.x == 0;
  for (unsigned i = threadIdx.x; news && i < Tray::load_words; i += blockDim.x)
    tray->in[i] = cargo->load[i];
  if (first && ballot.vote != 0) tray->period = cargo->wish;
  __threadfence_system();
  __syncthreads();
  if (!first) return;
  if (news) {
    cargo->delivered = turn;
    tray->delivered = turn;
  }
  if (ballot.vote != 0) tray->vote = ballot.vote;
  tray->ended = cargo->exchanges;
}

}  // namespace

cudaError_t launch_pick_up(Tray* tray, Cargo* cargo, Ballot ballot, cudaStream_t stream) {
  const cudaLaunchConfig_t config = one_block(tray_threads, stream);
  return cudaLaunchKernelEx(&config, rankbar_pick_up, tray, cargo, ballot);
}

cudaError_t launch_deliver(Tray* tray, Cargo* cargo, Ballot ballot, cudaStream_t stream) {
  const cudaLaunchConfig_t config = one_block(tray_threads, stream);
  return cudaLaunchKernelEx(&config, rankbar_deliver, tray, cargo, ballot);
}

}  // namespace rankbar::detail
