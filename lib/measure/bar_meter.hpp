#pragma once

#include <map>

#include "measure/pace.hpp"
#include "measure/rate_meter.hpp"
#include "measure/source_monitor.hpp"
#include "record/parts.hpp"
#include "record/sample.hpp"

namespace rankbar::detail {

/// Follows one bar on one rank, and turns its samples into that rank's share of a Record.
class BarMeter {
 public:
  /// Returns whether the bar has moved: opened, counted, covered or ended.
  /// `suspended` is as in RankSample.
  bool observe(double time, const BarSample& bar, double suspended = 0);

  /// `next` is the running bar that was opened next after this one, or null. It is treated as
  /// nested inside this bar, unless this bar has counted since `next` was opened.
  void set_inner_bar(double now, const BarMeter* next);

  /// `pool` is the latest merge of this bar.
  BarRecord share(double now, const BarRecord& pool, int rank) const;
  MetricRecord share(double now, const MetricSample& metric) const;

  const BarSample& sample() const { return sample_; }

 private:
  bool seen_ = false;
  bool has_had_total_ = false;  // in this pass
  BarSample sample_;
  // Times of samples.
  double first_seen_at_ = 0;
  double counted_at_ = 0;
  double sampled_at_ = 0;
  /// The meters below, and `moved_at_`, use a clock that excludes this much suspended time.
  double suspended_ = 0;
  double moved_at_ = 0;
  double taken_back_ = 0;  // items that were counted, and then taken off the count
  Key inner_ = 0;
  SourceMonitor source_monitor_;
  RateMeter rate_;
  Pace pace_;
  std::map<Key, RateMeter> counter_rates_;
};

}  // namespace rankbar::detail
