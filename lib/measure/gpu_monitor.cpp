#include "measure/gpu_monitor.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "measure/usage.hpp"
#include "os/clock.hpp"

namespace rankbar::detail {

struct GpuMonitor::Shared {
  void refresh(double now, const std::string& bus_id, bool search) noexcept try {
    if (!bus_id.empty() && (bus_id != found_at || (device == nullptr && search))) {
      device = nvml::device_at(bus_id);
      found_at = bus_id;
    } else if (bus_id.empty() && search) {
      device = nvml::device_of_this_process();
    }
    const nvml::GpuLoad fresh = device != nullptr ? nvml::load_of(device) : nvml::GpuLoad{};
    const std::lock_guard lock(mutex);
    load = fresh;
    asked_at = now;
  } catch (const std::bad_alloc&) {
    // The last reading grows old, and is dropped.
  }

  // Used only by the worker.
  nvml::Device device = nullptr;
  std::string found_at;

  std::mutex mutex;  // guards these two, and is never held across a call of NVML
  nvml::GpuLoad load;
  double asked_at = 0;
};

GpuMonitor::GpuMonitor() : shared_(std::make_shared<Shared>()) {}

nvml::GpuLoad GpuMonitor::read(double now, const std::string& bus_id) {
  constexpr double longest_lag = 5;
  // A job may start CUDA late, or move to another GPU, but mostly does so early on.
  const bool search = now >= next_search_;
  if (search) {
    const Stopwatch cost{};
    uses_cuda_ = uses_cuda_ || (bus_id.empty() && process_uses_cuda());
    next_search_ = now + std::max(std::min(now / 4, 30.0), std::min(5000 * cost.seconds(), now));
  }
  if (!uses_cuda_ && bus_id.empty()) return {};

  nvml::GpuLoad load;
  {
    const std::lock_guard lock(shared_->mutex);
    if (std::exchange(last_asked_, now) - shared_->asked_at < longest_lag) load = shared_->load;
  }
  worker_.post_latest(
      [shared = shared_, now, bus_id, search] { shared->refresh(now, bus_id, search); });
  return load;
}

}  // namespace rankbar::detail
