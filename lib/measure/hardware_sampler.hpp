#pragma once

#include <optional>
#include <random>
#include <string>

#include "measure/gpu_monitor.hpp"
#include "measure/usage.hpp"
#include "record/hardware.hpp"

namespace rankbar::detail {

/// Reads the hardware about once a second, on a timer: a reading taken when the application counts
/// would catch the GPU at its idlest. Times are seconds since construction.
class HardwareSampler {
 public:
  double next() const { return next_; }
  /// `gpu` is the PCI address of the rank's GPU, if it is known.
  HardwareSample sample(double now, const std::string& gpu);

 private:
  Usage before_ = process_usage();
  double time_ = 0;
  double next_ = 0.5;
  std::minstd_rand random_;
  GpuMonitor gpu_;
};

}  // namespace rankbar::detail
