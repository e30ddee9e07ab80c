#include "record/parts.hpp"

namespace rankbar::detail {
namespace {

/// The same share, seen from a later pass.
BarRecord advanced(BarRecord bar, Count pass) {
  if (bar.pass >= pass) return bar;
  bar.before = bar.pass + 1 == pass ? ended(bar.latest) : EndedPassRecord{};
  bar.latest = {};
  bar.pass = pass;
  return bar;
}

MetricRecord advanced(const MetricRecord& metric, Count pass) {
  return metric.pass >= pass ? metric : MetricRecord{.pass = pass, .counts = {}};
}

template <class Op>
void combine_parts(JobRecord& job, const JobRecord& other, Op op) {
  op.counts(job.counts, other.counts);
  op.peaks(job.live, other.live);
}

template <class Op>
void combine_parts(BarRecord& bar, const BarRecord& given, Op op) {
  bar = advanced(bar, given.pass);
  const BarRecord other = advanced(given, bar.pass);
  op.counts(bar.closed, other.closed);
  op.peaks(bar.first_opened, other.first_opened);
  op.counts(bar.latest.counts, other.latest.counts);
  op.reals(bar.latest.reals, other.latest.reals);
  op.peaks(bar.latest.peaks, other.latest.peaks);
  op.peaks(bar.latest.live, other.latest.live);
  op.peaks(bar.latest.overrun, other.latest.overrun);
  bar.latest.forecast.combine_with(other.latest.forecast, op);
  op.counts(bar.before.counts, other.before.counts);
  op.peaks(bar.before.peaks, other.before.peaks);
}

template <class Op>
void combine_parts(MetricRecord& metric, const MetricRecord& given, Op op) {
  metric = advanced(metric, given.pass);
  const MetricRecord other = advanced(given, metric.pass);
  op.counts(metric.counts, other.counts);
  op.reals(metric.value, other.value);
}

template <class Op>
void combine_parts(PhaseRecord& phase, const PhaseRecord& other, Op op) {
  op.counts(phase.counts, other.counts);
  op.reals(phase.share, other.share);
  op.peaks(phase.live, other.live);
}

template <class Op>
void combine_parts(HardwareRecord& hardware, const HardwareRecord& other, Op op) {
  op.counts(hardware.ranks, other.ranks);
  op.reals(hardware.sum, other.sum);
  op.peaks(hardware.live, other.live);
}

}  // namespace

EndedPassRecord ended(const PassRecord& pass) {
  return {.counts = {pass.counts.opened, pass.counts.finished, pass.counts.count},
          .peaks = {pass.peaks.least_finished, pass.peaks.count, pass.peaks.initial,
                    pass.peaks.elapsed, pass.peaks.ran_out, pass.peaks.first_out}};
}

void merge(JobRecord& into, const JobRecord& other) { combine_parts(into, other, Merging{}); }
void merge(BarRecord& into, const BarRecord& other) { combine_parts(into, other, Merging{}); }
void merge(MetricRecord& into, const MetricRecord& other) { combine_parts(into, other, Merging{}); }
void merge(PhaseRecord& into, const PhaseRecord& other) { combine_parts(into, other, Merging{}); }
void merge(HardwareRecord& into, const HardwareRecord& other) {
  combine_parts(into, other, Merging{});
}

void withdraw(JobRecord& from, const JobRecord& share) {
  combine_parts(from, share, Withdrawing{});
  if (from.counts.running == 0) from.live = {};
}

void withdraw(BarRecord& from, const BarRecord& share) {
  combine_parts(from, share, Withdrawing{});
  PassRecord& pass = from.latest;
  if (pass.counts.opened == 0) pass = {};
  if (pass.running() > 0) return;
  pass.live = {};
  pass.forecast = {};
  pass.reals.rate = 0;
}

void withdraw(MetricRecord& from, const MetricRecord& share) {
  combine_parts(from, share, Withdrawing{});
  if (from.counts.ranks == 0) from.value = 0;
}

void withdraw(PhaseRecord& from, const PhaseRecord& share) {
  combine_parts(from, share, Withdrawing{});
  if (!is_running(from)) from = {};
}

void withdraw(HardwareRecord& from, const HardwareRecord& share) {
  combine_parts(from, share, Withdrawing{});
  if (!is_running(from)) from = {};
}

}  // namespace rankbar::detail
