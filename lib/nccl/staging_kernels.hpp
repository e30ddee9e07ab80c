#pragma once

#include <cuda_runtime_api.h>

#include "exchange/stream/staging_buffer.hpp"

namespace rankbar::detail {

/// An exchange in a GPU's own memory. It is reduced in place: from its start to the end of the
/// Load's peaks by maximum, and the PackedRecord's sums by sum.
struct DeviceBuffer {
  static constexpr int peak_words = 3 + PackedRecord::peak_words;

  StagingBuffer::Word highest_turn;
  StagingBuffer::Word lowest_turn;  // inverted
  StagingBuffer::Word proposed_period;
  StagingBuffer::Word load[StagingBuffer::packed_words];

  // This GPU's own.
  StagingBuffer::Word delivered;
  StagingBuffer::Word exchanges;
};

// Both pointers are the device's.
cudaError_t launch_copy_in(StagingBuffer* staging, DeviceBuffer* buffer, PeriodProposal proposal,
                           cudaStream_t stream);
cudaError_t launch_copy_out(StagingBuffer* staging, DeviceBuffer* buffer, PeriodProposal proposal,
                            cudaStream_t stream);

}  // namespace rankbar::detail
