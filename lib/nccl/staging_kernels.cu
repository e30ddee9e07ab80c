#include "cuda/calls.hpp"
#include "nccl/staging_kernels.hpp"

namespace rankbar::detail {
namespace {

// Enough threads to overlap the latency of accesses over PCIe.
constexpr unsigned copy_threads = 256;

__global__ void rankbar_pick_up(volatile StagingBuffer* staging, DeviceBuffer* buffer,
                                PeriodProposal proposal) {
  const bool first = threadIdx.x == 0;
  const StagingBuffer::Word version = first ? staging->version : 0;
  __threadfence_system();
  __syncthreads();
  const StagingBuffer::Word staged = first ? staging->turn : 0;
  for (unsigned i = threadIdx.x; i < StagingBuffer::packed_words; i += blockDim.x)
    buffer->packed[i] = staging->out[i];
  __threadfence_system();
  __syncthreads();
  if (!first) return;
  // If the host wrote during the copy, turn 0 makes all ranks drop this exchange.
  const StagingBuffer::Word turn = version % 2 == 0 && staging->version == version ? staged : 0;
  buffer->highest_turn = turn;
  buffer->lowest_turn = ~turn;
  buffer->proposed_period = proposal.proposed_period;
  buffer->ranks = 1;
  staging->begun = ++buffer->exchanges;
}

__global__ void rankbar_deliver(volatile StagingBuffer* staging, DeviceBuffer* buffer,
                                PeriodProposal proposal, int ranks) {
  const StagingBuffer::Word turn = buffer->highest_turn;
  const bool has_all_ranks = buffer->ranks == ranks;
  const bool is_new = has_all_ranks && turn == ~buffer->lowest_turn && turn > buffer->delivered;
  const bool first = threadIdx.x == 0;
  for (unsigned i = threadIdx.x; is_new && i < StagingBuffer::packed_words; i += blockDim.x)
    staging->in[i] = buffer->packed[i];
  if (first && proposal.vote != 0) staging->period = buffer->proposed_period;
  __threadfence_system();
  __syncthreads();
  if (!first) return;
  if (!has_all_ranks) staging->missed_ranks = 1;
  if (is_new) {
    buffer->delivered = turn;
    staging->delivered = turn;
  }
  if (proposal.vote != 0) staging->vote = proposal.vote;
  staging->ended = buffer->exchanges;
}

}  // namespace

cudaError_t launch_copy_in(StagingBuffer* staging, DeviceBuffer* buffer, PeriodProposal proposal,
                           cudaStream_t stream) {
  const cudaLaunchConfig_t config = one_block(copy_threads, stream);
  return cudaLaunchKernelEx(&config, rankbar_pick_up, staging, buffer, proposal);
}

cudaError_t launch_copy_out(StagingBuffer* staging, DeviceBuffer* buffer, PeriodProposal proposal,
                            int ranks, cudaStream_t stream) {
  const cudaLaunchConfig_t config = one_block(copy_threads, stream);
  return cudaLaunchKernelEx(&config, rankbar_deliver, staging, buffer, proposal, ranks);
}

}  // namespace rankbar::detail
