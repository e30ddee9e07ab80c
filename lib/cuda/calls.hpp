#pragma once

// How rankbar::cuda and rankbar::nccl call the CUDA runtime.

#include <cuda_runtime_api.h>

#include <array>
#include <stdexcept>
#include <string>

namespace rankbar::detail {

/// Throws std::runtime_error with CUDA's error string.
inline void check(cudaError_t code, const char* call) {
  if (code == cudaSuccess) return;
  throw std::runtime_error(std::string(call) + " failed: " + cudaGetErrorString(code));
}

/// Hides the CUDA calls in its scope from the application: they invalidate no graph capture, on
/// this thread or another, and leave no error for cudaGetLastError.
class CudaStateGuard {
 public:
  CudaStateGuard() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  CudaStateGuard(const CudaStateGuard&) = delete;
  CudaStateGuard& operator=(const CudaStateGuard&) = delete;
  ~CudaStateGuard() {
    cudaThreadExchangeStreamCaptureMode(&mode_);
    if (error_before_ == cudaSuccess) cudaGetLastError();
  }

 private:
  const cudaError_t error_before_ = cudaPeekAtLastError();
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

inline bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream, &status), "cudaStreamIsCapturing");
  return status != cudaStreamCaptureStatusNone;
}

inline int current_device() {
  int device = 0;
  check(cudaGetDevice(&device), "cudaGetDevice");
  return device;
}

/// Makes a device current for a scope, and holds a CudaStateGuard meanwhile.
class OnDevice {
 public:
  explicit OnDevice(int device) : device_(device) {
    if (before_ != device_) check(cudaSetDevice(device_), "cudaSetDevice");
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() {
    if (before_ != device_) cudaSetDevice(before_);
  }

 private:
  const CudaStateGuard guard_;
  const int before_ = current_device();
  const int device_;
};

/// The device's PCI address, or empty if the query fails.
inline std::string bus_id_of(int device) {
  std::array<char, 32> text{};
  const bool known = cudaDeviceGetPCIBusId(text.data(), text.size() - 1, device) == cudaSuccess;
  return known ? text.data() : "";
}

/// A launch configuration with a single block.
inline cudaLaunchConfig_t one_block(unsigned threads, cudaStream_t stream) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(1);
  config.blockDim = dim3(threads);
  config.stream = stream;
  return config;
}

}  // namespace rankbar::detail
