#include "cuda/calls.hpp"
#include "cuda/count_kernel.hpp"

namespace rankbar::detail {
namespace {

// A host function would need no kernel, but stops the stream until a CPU thread has woken up.
__global__ void rankbar_add(unsigned long long* word, unsigned long long n) { atomicAdd(word, n); }

__global__ void rankbar_add_from(unsigned long long* word, const void* n, bool has_64_bits) {
  const long long amount =
      has_64_bits ? *static_cast<const long long*>(n) : *static_cast<const int*>(n);
  atomicAdd(word, static_cast<unsigned long long>(amount));
}

}  // namespace

cudaError_t launch_add_from(unsigned long long* word, const void* n, bool has_64_bits,
                            cudaStream_t stream) {
  const cudaLaunchConfig_t config = one_block(1, stream);
  return cudaLaunchKernelEx(&config, rankbar_add_from, word, n, has_64_bits);
}

cudaError_t launch_add(unsigned long long* word, unsigned long long n, cudaStream_t stream) {
  const cudaLaunchConfig_t config = one_block(1, stream);
  return cudaLaunchKernelEx(&config, rankbar_add, word, n);
}

}  // namespace rankbar::detail
