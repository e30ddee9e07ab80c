#include "measure/bar_meter.hpp"

#include <algorithm>

#include "eta/forecast.hpp"
#include "record/numbers.hpp"

namespace rankbar::detail {
namespace {

bool same_counts(const PassSample& a, const PassSample& b) {
  return a.added == b.added && a.covered == b.covered && a.ended_at == b.ended_at &&
         std::ranges::equal(a.metrics, b.metrics, {}, &MetricSample::count, &MetricSample::count);
}

/// Treats a shortfall of under half an item, and under 0.1% of the source, as a rounding error.
double reached_in_source(const PassSample& pass, double source) {
  const double rounding = source * std::clamp(0.5 / std::max(1.0, real(pass.count())), 1e-9, 1e-3);
  const double leeway = pass.count() > 1 ? rounding : source * 1e-9;
  return pass.covered + leeway >= source ? source : pass.covered;
}

/// The fields of a rank's share that follow from one sample, with no history.
PassRecord facts_of(const PassSample& pass, double now, int rank) {
  const Count count = pass.count();
  PassRecord share;
  share.counts = {.opened = 1,
                  .count = count,
                  .initial = pass.initial,
                  .total = pass.total.value_or(0),
                  .with_total = pass.total ? 1 : 0,
                  .metrics = std::ssize(pass.metrics),
                  .fractional = pass.fractional ? 1 : 0,
                  .stopped = pass.stopped ? 1 : 0,
                  .asking = pass.asks_to_stop ? 1 : 0};
  share.reals = {.source = pass.source.value_or(0), .covered = pass.covered};
  if (pass.total && !pass.fractional) {
    share.reals.extent = real(*pass.total);
    share.reals.reached = real(std::min(count, *pass.total));
  } else if (pass.source) {
    share.reals.extent = *pass.source;
    share.reals.reached = reached_in_source(pass, *pass.source);
  }
  share.peaks.work = static_cast<Count>(pass.work);
  share.peaks.least_work = static_cast<Count>(pass.work);
  if (pass.is_in_step) share.peaks.is_in_step = 1;
  if (pass.is_printed) share.peaks.is_printed = 1;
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

bool BarMeter::observe(double time, const BarSample& bar, double suspended) {
  const PassSample& pass = bar.latest;
  const bool opened =
      !seen_ || pass.pass != sample_.latest.pass || pass.opened_at != sample_.latest.opened_at;
  const bool moved = opened || !same_counts(pass, sample_.latest);
  if (opened) {
    *this = {};
    rate_ = RateMeter(pass.opened_at);
    pace_ = Pace(pass.opened_at);
    first_seen_at_ = time;
  } else if (pass.added < sample_.latest.added / 2) {
    // The program has set the count back, and does that work again.
    taken_back_ += real(sample_.latest.added - pass.added);
    rate_ = RateMeter(moved_at_);
    pace_ = Pace(moved_at_);
  } else if (suspended > 0) {
    // If only rankbar's thread was stopped, the count went on: do not subtract that working time.
    const double rate = rate_.rate(moved_at_);
    const double worked = rate > 0 ? real(pass.added - sample_.latest.added) / rate : 0;
    suspended_ += std::clamp(time - sampled_at_ - worked, 0.0, suspended);
  }
  sampled_at_ = time;
  if (opened || pass.added != sample_.latest.added) counted_at_ = time;
  seen_ = true;
  has_had_total_ = has_had_total_ || pass.total;
  sample_ = bar;
  time -= suspended_;
  if (moved) moved_at_ = time;
  source_monitor_.observe(time, pass);
  rate_.observe(time, static_cast<double>(pass.added));
  pace_.observe(time, pass);
  if (pass.solver.inner) pace_.set_inner_bar(time, pace_.inner_iterations(time, pass));
  for (const MetricSample& metric : pass.metrics) {
    if (!metric.is_counter) continue;
    counter_rates_.try_emplace(metric.key, pass.opened_at)
        .first->second.observe(time, static_cast<double>(metric.count));
  }
  return moved;
}

void BarMeter::set_inner_bar(double now, const BarMeter* next) {
  // A bar that stands at its total may merely have been left open.
  const bool is_inside = next != nullptr && counted_at_ <= next->first_seen_at_ &&
                         (sample_.latest.total != sample_.latest.count() || next->sample_.previous);
  inner_ = is_inside ? next->sample_.key : 0;
  if (sample_.latest.solver.inner) return;
  pace_.set_inner_bar(
      now - suspended_,
      is_inside ? next->pace_.as_inner(now - next->suspended_, next->sample_) : std::nullopt);
}

BarRecord BarMeter::share(double now, const BarRecord& pool, int rank) const {
  const PassSample& pass = sample_.latest;
  BarRecord bar;
  bar.pass = pass.pass;
  bar.first_opened = sample_.first_opened;
  bar.shown = static_cast<Count>(pass.shown);
  bar.latest = facts_of(pass, now, rank);
  bar.latest.reals.skipped_items = pace_.skipped_items();
  bar.latest.reals.skipped_source = pace_.skipped_source();
  if (sample_.previous && sample_.previous->pass + 1 == pass.pass) {
    bar.before = ended(facts_of(*sample_.previous, now, rank));
  }
  if (pass.ended_at) bar.latest.reals.skipped_items -= taken_back_;
  if (pass.ended_at) return bar;
  now -= suspended_;
  bar.latest.live.quiet = now - moved_at_;
  bar.latest.live.inner = inner_;
  if (const auto time = source_monitor_.stuck_for()) bar.latest.live.source_stuck = {*time, rank};
  bar.latest.reals.rate = rate_.rate(now);
  if (pass.solver.convergence.ends_the_work()) {
    bar.latest.forecast = pace_.forecast_convergence(now, sample_);
    return bar;
  }
  bar.latest.forecast = pace_.measure(now, sample_);
  // A total that this rank has withdrawn must not pass for that of the other ranks.
  const bool is_outdated = has_had_total_ && !pass.total && pool.latest.counts.unsized == 0;
  project(bar.latest, pool.pass == pass.pass && !is_outdated ? pool.latest : PassRecord{}, rank);
  return bar;
}

MetricRecord BarMeter::share(double now, const MetricSample& metric) const {
  const bool running = !sample_.latest.ended_at;
  MetricRecord share{.pass = sample_.latest.pass,
                     .counts = {.ranks = 1, .running = running ? 1 : 0}};
  if (metric.is_counter) {
    share.counts.count = metric.count;
    share.value = running ? counter_rates_.at(metric.key).rate(now - suspended_) : 0;
  } else if (metric.gauge) {
    share.counts.count = 1;
    share.value = *metric.gauge;
  }
  return share;
}

}  // namespace rankbar::detail
