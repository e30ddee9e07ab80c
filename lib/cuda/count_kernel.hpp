#pragma once

#include <cuda_runtime_api.h>

namespace rankbar::detail {

cudaError_t launch_add(unsigned long long* word, unsigned long long n, cudaStream_t stream);

}  // namespace rankbar::detail
