#pragma once

// The part of NVML that rankbar uses. It comes with the driver, so it is loaded at run time, and
// building needs no nvml.h; a test compares these declarations with that header's.

#include <optional>
#include <string>

namespace rankbar::detail::nvml {

using Result = int;
inline constexpr Result success = 0;
inline constexpr Result insufficient_size = 7;

using Device = struct OpaqueDevice*;

struct Utilization {
  unsigned gpu;
  unsigned memory;
};

/// NVML's second version, whose `used` leaves out what the driver has reserved.
struct Memory {
  unsigned version = sizeof(Memory) | 2U << 24;
  unsigned long long total = 0;
  unsigned long long reserved = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;
};

/// NVML's first version. The later one has another size in some drivers, such as 535.
struct Process {
  unsigned pid;
  unsigned long long used_memory;
};

struct GpuLoad {
  std::optional<double> busy;  // from 0 to 1
  std::optional<double> bytes_used;
};

// Any of these may take seconds, or on a broken GPU for ever. Without NVML they give nothing.

/// `bus_id` is a PCI address, as CUDA gives it. NVML's indices are not CUDA's.
Device device_at(const std::string& bus_id);
/// The GPU on which this process holds most memory, or the only one that it could be using.
Device device_of_this_process();
GpuLoad load_of(Device device);

}  // namespace rankbar::detail::nvml
