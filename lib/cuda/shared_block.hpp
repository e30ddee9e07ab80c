#pragma once

// Host memory that a GPU can access. We allocate it and only register it with CUDA: memory from
// cudaHostAlloc is unmapped by cudaDeviceReset and at exit, while our thread may still read it.

#include <cstddef>
#include <cstdint>

#include "cuda/calls.hpp"

namespace rankbar::detail {

/// No smaller than any system's page.
inline constexpr std::size_t shared_block_bytes = 65536;

/// All zeros, and aligned to its size.
struct alignas(shared_block_bytes) SharedBlock {
  std::array<std::byte, shared_block_bytes> bytes{};
};

/// The current device's address for a pointer into a SharedBlock. The block is pinned on first use,
/// and again after a cudaDeviceReset.
template <class T>
T* device_address_of(T* host) {
  void* address = nullptr;
  if (cudaHostGetDevicePointer(&address, host, 0) != cudaSuccess) {
    const auto block = reinterpret_cast<std::uintptr_t>(host) & ~(shared_block_bytes - 1);
    const cudaError_t code = cudaHostRegister(reinterpret_cast<void*>(block), shared_block_bytes,
                                              cudaHostRegisterMapped | cudaHostRegisterPortable);
    if (code != cudaErrorHostMemoryAlreadyRegistered) check(code, "cudaHostRegister");
    check(cudaHostGetDevicePointer(&address, host, 0), "cudaHostGetDevicePointer");
  }
  return static_cast<T*>(address);
}

}  // namespace rankbar::detail
