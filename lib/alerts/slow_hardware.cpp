#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "alerts/finding.hpp"
#include "os/format.hpp"
#include "record/hardware.hpp"
#include "record/numbers.hpp"
#include "text/hardware_words.hpp"

namespace rankbar::detail {
namespace {

struct OwnReading {
  double value = 0;
  double cpu = 0;
};

/// Only the ranks at the two extremes are known one by one.
std::optional<OwnReading> reading_of(const HardwareRecord& record, int rank) {
  const auto& [least, most] = record.live;
  if (record.ranks < 2) return std::nullopt;
  if (least.rank() == rank) return OwnReading{least.value(), least.note()};
  if (most.rank() == rank) return OwnReading{most.value(), most.note()};
  return std::nullopt;
}

}  // namespace

std::string hardware_of_straggler(const Snapshot& merged, int rank) {
  std::vector<std::string> own;
  std::vector<std::string> others;
  std::optional<double> cpu_beside_gpu;
  for (std::size_t i = 0; i < sensor_names.size(); ++i) {
    const auto sensor = static_cast<Sensor>(i);
    const auto& record = value_in<HardwareRecord>(merged, key_of(sensor));
    const auto reading = reading_of(record, rank);
    const double rest =
        reading ? std::max(0.0, record.sum - reading->value) / real(record.ranks - 1) : 0;
    if (reading && differs(sensor_names[i], reading->value, rest)) {
      own.push_back(reading_text(sensor_names[i], reading->value));
      others.push_back(reading_text(sensor_names[i], rest));
      if (sensor == Sensor::gpu) cpu_beside_gpu = reading->cpu;
    } else if (sensor == Sensor::cpu && cpu_beside_gpu) {
      // It tells a GPU that waits for the CPU from one that waits for a disk.
      own.push_back(reading_text(sensor_names[i], *cpu_beside_gpu));
    }
  }
  if (own.empty()) return "";
  return format_text("{}; the others have {}", fmt::join(own, ", "), fmt::join(others, ", "));
}

}  // namespace rankbar::detail
