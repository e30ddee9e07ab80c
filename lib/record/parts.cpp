#include "record/parts.hpp"

#include "record/combining.hpp"

namespace rankbar::detail {
namespace {

template <class Op, class Part>
void combine_parts(Part& part, const Part& given, Op op) {
  if constexpr (HasPass<Part>) {
    Part other = given;
    advance(part, other.pass);
    advance(other, part.pass);
    combine_blocks(part, other, op);
  } else {
    combine_blocks(part, given, op);
  }
}

}  // namespace

void advance(BarRecord& bar, Count pass) {
  if (bar.pass >= pass) return;
  bar.before = bar.pass + 1 == pass ? ended(bar.latest) : EndedPassRecord{};
  bar.latest = {};
  bar.pass = pass;
}

void advance(MetricRecord& metric, Count pass) {
  if (metric.pass < pass) metric = {.pass = pass, .counts = {}};
}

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
  if (from.counts.running == 0) from.usage.slowness = {};
  if (from.waits.counts.ranks == 0) from.waits = {};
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
  if (!is_running(from)) from = {.counts = {}, .seconds = from.seconds, .live = {}};
}

void withdraw(HardwareRecord& from, const HardwareRecord& share) {
  combine_parts(from, share, Withdrawing{});
  if (!is_running(from)) from = {};
}

}  // namespace rankbar::detail
