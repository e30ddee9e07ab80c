#pragma once

#include <map>

#include "estimate/pace.hpp"
#include "estimate/rate_meter.hpp"
#include "record/parts.hpp"
#include "record/sample.hpp"

namespace rankbar::detail {

/// Follows one bar on one rank, and turns its samples into that rank's share of a Record.
class BarMeter {
 public:
  /// Returns whether the bar has moved: opened, counted, covered or ended.
  bool observe(double time, const BarSample& bar);

  /// Tells of the running bar that was opened next after this one, and so may run inside it.
  void enclose(double now, const BarMeter& inner);

  /// `pool` is the latest merge of this bar.
  BarRecord share(double now, const BarRecord& pool, int rank) const;
  MetricRecord share(double now, const MetricSample& metric) const;

  const BarSample& sample() const { return sample_; }

 private:
  bool seen_ = false;
  BarSample sample_;
  RateMeter rate_;
  Pace pace_;
  std::map<Key, RateMeter> counter_rates_;
};

}  // namespace rankbar::detail
