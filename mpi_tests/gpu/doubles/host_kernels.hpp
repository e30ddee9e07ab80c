#pragma once

// Lets a .cu file be compiled for the CPU. Each kernel then runs as a grid of one thread, which is
// right for kernels that stride over their work.

#include <cuda_runtime.h>

#include <atomic>
#include <cmath>

#include "gpu/doubles/device.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): CUDA's names
#undef __global__
// A GPU is no thread of the process. Kernels order their accesses with volatile and fences.
#define __global__ __attribute__((no_sanitize("thread")))
#define __syncthreads()
#define __threadfence_system() asm volatile("" ::: "memory")
#if !defined(__x86_64__)
#undef __threadfence_system
#define __threadfence_system() __sync_synchronize()
#endif

inline constexpr uint3 threadIdx{0, 0, 0};
inline constexpr uint3 blockIdx{0, 0, 0};
inline constexpr uint3 blockDim{1, 1, 1};
inline constexpr uint3 gridDim{1, 1, 1};

template <class T>
void atomicAdd(T* word, T amount) {
  std::atomic_ref(*word).fetch_add(amount, std::memory_order_relaxed);
}

#define cudaLaunchKernelEx doubles::launch
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace doubles {

template <class... Parameters, class... Arguments>
cudaError_t launch(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                   Arguments... arguments) {
  return enqueue("cudaLaunchKernel", config->stream, [=] { kernel(arguments...); });
}

}  // namespace doubles
