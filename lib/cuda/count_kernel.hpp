#pragma once

#include <cuda_runtime_api.h>

namespace rankbar::detail {

cudaError_t launch_add(unsigned long long* word, unsigned long long n, cudaStream_t stream);
/// Adds the integer of 64 or 32 bits that is at `n` in the GPU's memory when the kernel runs.
cudaError_t launch_add_from(unsigned long long* word, const void* n, bool has_64_bits,
                            cudaStream_t stream);

}  // namespace rankbar::detail
