#include "estimate/bar_meter.hpp"

#include <algorithm>

#include "estimate/forecast.hpp"

namespace rankbar::detail {
namespace {

bool same_counts(const PassSample& a, const PassSample& b) {
  return a.added == b.added && a.covered == b.covered && a.ended_at == b.ended_at &&
         std::ranges::equal(a.metrics, b.metrics, {}, &MetricSample::count, &MetricSample::count);
}

/// All of a rank's share that needs no history.
PassRecord facts_of(const PassSample& pass, double now, int rank) {
  const Count count = pass.count();
  PassRecord share;
  share.counts = {.opened = 1,
                  .count = count,
                  .initial = pass.initial,
                  .total = pass.total.value_or(0),
                  .with_total = pass.total ? 1 : 0,
                  .metrics = std::ssize(pass.metrics)};
  share.reals = {.source = pass.source.value_or(0), .covered = pass.covered};
  share.peaks.work = static_cast<Count>(pass.work);
  share.peaks.least_work = static_cast<Count>(pass.work);
  share.peaks.unit = pass.unit;
  share.peaks.count = count;
  share.peaks.initial = pass.initial;
  share.peaks.elapsed = pass.ended_at.value_or(now) - pass.opened_at;
  if (pass.total) share.peaks.total = *pass.total;
  if (pass.total) share.peaks.least_total = *pass.total;
  if (pass.source) share.peaks.source = *pass.source;
  const bool overrun = pass.work != Work::queue && pass.total && count > *pass.total;
  if (overrun) share.overrun = {static_cast<double>(count - *pass.total), rank};

  if (pass.ended_at) {
    share.counts.finished = 1;
    share.counts.failed = pass.failed ? 1 : 0;
    share.counts.found = pass.total ? 0 : count;
    share.peaks.least_finished = count;
    if (!pass.failed) {
      share.peaks.ran_out = count;
      share.peaks.first_out = {count, rank};
    }
    return share;
  }
  share.counts.unsized = pass.total ? 0 : 1;
  share.counts.overrunning = overrun ? 1 : 0;
  share.live.count = count;
  share.live.laggards = {count, rank};
  if (pass.total == count) {
    share.live.at_total = count;
    share.live.first_at_total = {count, rank};
  }
  return share;
}

}  // namespace

bool BarMeter::observe(double time, const BarSample& bar) {
  const PassSample& pass = bar.latest;
  const bool opened = !seen_ || pass.pass != sample_.latest.pass;
  const bool moved = opened || !same_counts(pass, sample_.latest);
  if (opened) {
    rate_ = RateMeter(pass.opened_at);
    pace_ = Pace(pass.opened_at);
    counter_rates_.clear();
  }
  seen_ = true;
  sample_ = bar;
  rate_.observe(time, static_cast<double>(pass.added));
  pace_.observe(time, pass);
  for (const MetricSample& metric : pass.metrics) {
    if (!metric.is_counter) continue;
    counter_rates_.try_emplace(metric.key, pass.opened_at)
        .first->second.observe(time, static_cast<double>(metric.count));
  }
  return moved;
}

void BarMeter::enclose(double now, const BarMeter& inner) {
  if (!pace_.wants_inner()) return;
  if (const auto pass = inner.pace_.as_inner(now, inner.sample_)) pace_.enclose(now, *pass);
}

BarRecord BarMeter::share(double now, const BarRecord& pool, int rank) const {
  const PassSample& pass = sample_.latest;
  BarRecord bar;
  bar.pass = pass.pass;
  bar.first_opened = sample_.first_opened;
  bar.latest = facts_of(pass, now, rank);
  if (sample_.previous && sample_.previous->pass + 1 == pass.pass) {
    bar.before = ended(facts_of(*sample_.previous, now, rank));
  }
  if (pass.ended_at) return bar;
  bar.latest.reals.rate = rate_.rate(now);
  bar.latest.forecast = pace_.measure(now, sample_);
  project(bar.latest, pool.pass == pass.pass ? pool.latest : PassRecord{}, rank);
  return bar;
}

MetricRecord BarMeter::share(double now, const MetricSample& metric) const {
  const bool running = !sample_.latest.ended_at;
  MetricRecord share{.pass = sample_.latest.pass,
                     .counts = {.ranks = 1, .running = running ? 1 : 0}};
  if (metric.is_counter) {
    share.counts.count = metric.count;
    share.value = running ? counter_rates_.at(metric.key).rate(now) : 0;
  } else if (metric.gauge) {
    share.counts.count = 1;
    share.value = *metric.gauge;
  }
  return share;
}

}  // namespace rankbar::detail
