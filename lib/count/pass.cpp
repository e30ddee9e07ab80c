#include "count/pass.hpp"

#include <cmath>

namespace rankbar::detail {

PassSample Pass::sample() const {
  PassSample sample = settled;
  sample.added = tally.count();
  const double covered = tally.covered() + covered_offset.load(std::memory_order_relaxed);
  sample.covered = std::isfinite(covered) && covered > 0 ? covered : 0;
  for (const Metric& metric : metrics) {
    MetricSample& reading = sample.metrics.emplace_back();
    reading.key = metric.key;
    reading.is_counter = metric.tally != nullptr;
    if (metric.tally) {
      reading.count = metric.tally->count();
    } else if (const double value = metric.value->load(std::memory_order_relaxed);
               std::bit_cast<std::uint64_t>(value) != unset_gauge_bits) {
      reading.gauge = value;
    }
  }
  return sample;
}

}  // namespace rankbar::detail
