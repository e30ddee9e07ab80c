#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "record/label.hpp"

namespace rankbar::detail {

/// What a rank measures of its process and its GPU. docs/stuck-or-slow.md has the units.
enum class Sensor : std::uint8_t { gpu, cpu, read, write, memory, gpu_memory };

/// The keys of Status::hardware, in the order of `Sensor`.
inline constexpr std::array<std::string_view, 6> sensor_names{"gpu",   "cpu",    "read",
                                                              "write", "memory", "gpu_memory"};

/// Every rank knows the sensors' names, so only the keys are sent.
constexpr Key key_of(Sensor sensor) { return static_cast<Key>(sensor) + 1; }

/// One rank's hardware over a short while. What could not be measured is empty.
struct HardwareSample {
  double seconds = 0;
  std::array<std::optional<double>, sensor_names.size()> values{};

  std::optional<double>& operator[](Sensor sensor) {
    return values.at(static_cast<std::size_t>(sensor));
  }
};

}  // namespace rankbar::detail
