#include "count/pass.hpp"

#include <algorithm>
#include <cmath>

namespace rankbar::detail {

PassSample sum_of_parts(PassSample all, const PassSample& part) {
  if (all.work == Work::queue) {  // every part gives the whole job's lengths
    all.total = std::max(all.total, part.total);
    all.source = std::max(all.source, part.source);
    all.initial = std::max(all.initial, part.initial);
  } else {
    all.total = all.total && part.total ? std::optional(saturating_add(*all.total, *part.total))
                                        : std::nullopt;
    all.source =
        all.source && part.source ? std::optional(*all.source + *part.source) : std::nullopt;
    all.initial = saturating_add(all.initial, part.initial);
  }
  all.added = saturating_add(all.added, part.added);
  all.covered += part.covered;
  all.positions_given += part.positions_given;
  all.failed = all.failed || part.failed;
  all.stopped = all.stopped || part.stopped;
  all.asks_to_stop = all.asks_to_stop || part.asks_to_stop;
  all.shown = std::max(all.shown, part.shown);
  all.is_in_step = all.is_in_step && part.is_in_step;
  all.fractional = all.fractional && part.fractional;
  for (const MetricSample& metric : part.metrics) {
    const auto same = std::ranges::find(all.metrics, metric.key, &MetricSample::key);
    if (same == all.metrics.end()) {
      all.metrics.push_back(metric);
    } else {
      same->count = saturating_add(same->count, metric.count);
      if (metric.gauge) same->gauge = metric.gauge;
    }
  }
  return all;
}

PassSample Pass::sample() const {
  PassSample sample = base_sample;
  sample.added = tally.count();
  sample.asks_to_stop = asks_to_stop;
  const double covered = tally.covered() + covered_offset.load(std::memory_order_relaxed);
  sample.covered = std::isfinite(covered) && covered > 0 ? covered : 0;
  sample.positions_given = positions_given.load(std::memory_order_relaxed);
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
