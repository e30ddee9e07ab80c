#pragma once

#include <memory>
#include <string>

#include "measure/nvml.hpp"
#include "os/worker.hpp"

namespace rankbar::detail {

/// Finds this rank's GPU and reads it, on a thread of its own that starts only once there is a GPU
/// in use. For one caller at a time.
class GpuMonitor {
 public:
  GpuMonitor();

  /// Returns the last reading unless it is stale, and requests the next. Never waits for NVML.
  /// `bus_id` names the GPU, or is empty if the application has not said which it uses.
  nvml::GpuLoad read(double now, const std::string& bus_id);

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  Worker worker_;
  bool uses_cuda_ = false;
  double next_search_ = 0;
  double last_asked_ = 0;
};

}  // namespace rankbar::detail
