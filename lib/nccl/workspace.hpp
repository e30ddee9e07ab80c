#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>

#include "cuda/shared_block.hpp"
#include "nccl/staging_kernels.hpp"

namespace rankbar::detail {

/// Owns the CUDA resources of a rank's exchanges. Destroying it waits for the device.
class Workspace {
 public:
  explicit Workspace(std::size_t scratch_bytes);

  StagingBuffer& staging() const { return *staging_; }
  StagingBuffer* device_staging() const { return device_staging_; }
  DeviceBuffer* buffer() const { return static_cast<DeviceBuffer*>(buffer_.get()); }
  /// For the handshake.
  std::byte* scratch() const { return static_cast<std::byte*>(scratch_.get()); }
  cudaStream_t stream() const { return stream_.get(); }
  /// Recorded after the latest exchange.
  cudaEvent_t done() const { return done_.get(); }

 private:
  template <auto Free>
  struct Freeing {
    template <class T>
    void operator()(T* handle) const {
      Free(handle);
    }
  };

  std::unique_ptr<SharedBlock> block_ = std::make_unique<SharedBlock>();
  StagingBuffer* staging_ = new (block_->bytes.data()) StagingBuffer{};
  StagingBuffer* device_staging_ = device_address_of(staging_);
  std::unique_ptr<void, Freeing<cudaHostUnregister>> pinning_{block_.get()};
  std::unique_ptr<void, Freeing<cudaFree>> buffer_;
  std::unique_ptr<void, Freeing<cudaFree>> scratch_;
  std::unique_ptr<CUstream_st, Freeing<cudaStreamDestroy>> stream_;
  std::unique_ptr<CUevent_st, Freeing<cudaEventDestroy>> done_;
};

}  // namespace rankbar::detail
