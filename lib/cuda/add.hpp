#pragma once

#include "api/device.hpp"
#include "rankbar/cuda.hpp"

namespace rankbar::detail {

/// An amount that the host knows, or one that will be in the GPU's memory at `on_device`.
struct DeviceAmount {
  std::int64_t n = 1;
  const void* on_device = nullptr;
  bool has_64_bits = true;  // or else 32
};

void add_in_stream(Pass* pass, const DeviceAmount& amount, CUstream_st* stream) noexcept;

}  // namespace rankbar::detail
