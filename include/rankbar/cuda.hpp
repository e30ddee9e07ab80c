#pragma once

#include <cstdint>

#include "rankbar/rankbar.hpp"

struct CUstream_st;  // NOLINT(readability-identifier-naming): cudaStream_t points to it

namespace rankbar::cuda {

/// Counts `n` items when the GPU gets to this point in `stream`, which belongs to the current
/// device. It does not wait for the GPU. Captured in a graph, it counts at every launch, for
/// whichever pass of the bar's name is running then. See docs/gpu.md.
RANKBAR_API void add(const Bar& bar, std::int64_t n, CUstream_st* stream) noexcept;

template <class T, detail::IfInteger<T> = 0>
void add(const Bar& bar, T n, CUstream_st* stream) noexcept {
  add(bar, static_cast<std::int64_t>(n), stream);
}

}  // namespace rankbar::cuda
