#pragma once

#include <array>
#include <optional>

#include "record/hardware.hpp"
#include "record/parts.hpp"

namespace rankbar::detail {

/// Averages one rank's hardware samples over time.
class HardwareMeter {
 public:
  void observe(const HardwareSample& sample);

  /// The mean of the last few seconds, or of the whole run once `closed`. Empty without a sample.
  HardwareRecord share(Sensor sensor, int rank, bool closed) const;

 private:
  struct Mean {
    double sum = 0;
    double seconds = 0;
  };

  std::optional<double> value(Sensor sensor, bool closed) const;

  std::array<Mean, sensor_names.size()> recent_{};  // decays exponentially
  std::array<Mean, sensor_names.size()> overall_{};
};

}  // namespace rankbar::detail
