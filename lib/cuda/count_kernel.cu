#include "cuda/calls.hpp"
#include "cuda/count_kernel.hpp"

namespace rankbar::detail {
namespace {

// A host function would need no kernel, but stops the stream until a CPU thread has woken up.
__global__ void rankbar_add(unsigned long long* word, unsigned long long n) { atomicAdd(word, n); }

}  // namespace

cudaError_t launch_add(unsigned long long* word, unsigned long long n, cudaStream_t stream) {
  const cudaLaunchConfig_t config = one_block(1, stream);
  return cudaLaunchKernelEx(&config, rankbar_add, word, n);
}

}  // namespace rankbar::detail
