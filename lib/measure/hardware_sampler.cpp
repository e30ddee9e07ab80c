#include "measure/hardware_sampler.hpp"

#include <algorithm>
#include <utility>

namespace rankbar::detail {

HardwareSample HardwareSampler::sample(double now, const std::string& gpu) {
  // Random intervals keep the samples from synchronising with the application's loop.
  next_ = now + std::uniform_real_distribution(0.5, 1.1)(random_);
  HardwareSample sample{.seconds = now - std::exchange(time_, now)};
  const Usage usage = process_usage();
  const auto rate = [&](std::optional<double> from, std::optional<double> to) {
    return from && to ? std::optional(std::max(0.0, *to - *from) / sample.seconds) : std::nullopt;
  };
  sample[Sensor::cpu] = rate(before_.cpu_seconds, usage.cpu_seconds);
  sample[Sensor::read] = rate(before_.bytes_read, usage.bytes_read);
  sample[Sensor::write] = rate(before_.bytes_written, usage.bytes_written);
  sample[Sensor::memory] = usage.resident_bytes;
  before_ = usage;

  const nvml::GpuLoad load = gpu_.read(now, gpu);
  sample[Sensor::gpu] = load.busy;
  sample[Sensor::gpu_memory] = load.bytes_used;
  return sample;
}

}  // namespace rankbar::detail
