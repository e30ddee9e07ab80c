#include "measure/hardware_meter.hpp"

#include <cmath>

namespace rankbar::detail {

void HardwareMeter::observe(const HardwareSample& sample) {
  constexpr double memory_in_seconds = 5;
  const double kept = std::exp(-sample.seconds / memory_in_seconds);
  for (std::size_t i = 0; i < sample.values.size(); ++i) {
    const std::optional<double>& value = sample.values[i];
    if (!value) {
      recent_[i] = {};  // the sensor gives no reading any more
      continue;
    }
    const double amount = *value * sample.seconds;
    recent_[i] = {kept * recent_[i].sum + amount, kept * recent_[i].seconds + sample.seconds};
    overall_[i] = {overall_[i].sum + amount, overall_[i].seconds + sample.seconds};
  }
}

std::optional<double> HardwareMeter::value(Sensor sensor, bool closed) const {
  const Mean& mean = (closed ? overall_ : recent_).at(static_cast<std::size_t>(sensor));
  return mean.seconds > 0 ? std::optional(mean.sum / mean.seconds) : std::nullopt;
}

HardwareRecord HardwareMeter::share(Sensor sensor, int rank, bool closed) const {
  const std::optional<double> reading = value(sensor, closed);
  if (!reading) return {};
  const double cpu = value(Sensor::cpu, closed).value_or(0);
  return {.ranks = 1, .sum = *reading, .live = {{*reading, rank, cpu}, {*reading, rank, cpu}}};
}

}  // namespace rankbar::detail
