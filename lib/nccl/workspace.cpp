#include "nccl/workspace.hpp"

namespace rankbar::detail {

static_assert(sizeof(StagingBuffer) <= shared_block_bytes);

Workspace::Workspace(std::size_t scratch_bytes) {
  const auto allocate = [](std::size_t bytes) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes), "cudaMalloc");
    return memory;
  };
  buffer_.reset(allocate(sizeof(DeviceBuffer)));
  scratch_.reset(allocate(scratch_bytes));
  // A blocking stream would wait for the default one, and hold it up.
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  stream_.reset(stream);
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
  done_.reset(event);
  check(cudaMemsetAsync(buffer_.get(), 0, sizeof(DeviceBuffer), stream), "cudaMemsetAsync");
  check(cudaEventRecord(event, stream), "cudaEventRecord");
}

}  // namespace rankbar::detail
