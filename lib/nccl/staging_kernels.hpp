#pragma once

#include <cuda_runtime_api.h>

#include "rounds/stream/staging_buffer.hpp"

namespace rankbar::detail {

/// One exchange's data in device memory. It is reduced in place: the first three words and the
/// PackedRecord's peaks by maximum, and the PackedRecord's sums and the word after them by sum.
struct DeviceBuffer {
  static constexpr int peak_words = 3 + PackedRecord::peak_words;
  static constexpr int sum_words = PackedRecord::sum_words + 1;

  StagingBuffer::Word highest_turn;
  StagingBuffer::Word lowest_turn;  // bitwise inverted, so that the maximum gives the minimum
  StagingBuffer::Word proposed_period;
  StagingBuffer::Word packed[StagingBuffer::packed_words];
  double ranks;  // each adds 1

  // Local to this GPU; not reduced.
  StagingBuffer::Word delivered;
  StagingBuffer::Word exchanges;
};

// Both pointers are device addresses.
cudaError_t launch_copy_in(StagingBuffer* staging, DeviceBuffer* buffer, PeriodProposal proposal,
                           cudaStream_t stream);
cudaError_t launch_copy_out(StagingBuffer* staging, DeviceBuffer* buffer, PeriodProposal proposal,
                            int ranks, cudaStream_t stream);

}  // namespace rankbar::detail
