#pragma once

// The one list of a Record's blocks and their kinds. Merging, withdrawing and packing all walk it,
// with an `Op` like `Merging`.

#include "record/record.hpp"
#include "record/snapshot.hpp"

namespace rankbar::detail {

// If the parts have a pass number, it must be the same in both.

template <class Op>
void combine_blocks(JobRecord& job, const JobRecord& other, Op& op) {
  op.counts(job.counts, other.counts);
  op.peaks(job.live, other.live);
  op.counts(job.program.counts, other.program.counts);
  op.peaks(job.program.live, other.program.live);
  op.counts(job.waits.counts, other.waits.counts);
  op.reals(job.waits.reals, other.waits.reals);
  op.peaks(job.waits.live, other.waits.live);
  op.counts(job.stop.counts, other.stop.counts);
  op.peaks(job.stop.peaks, other.stop.peaks);
  op.reals(job.usage.reals, other.usage.reals);
  op.peaks(job.usage.peaks, other.usage.peaks);
  op.counts(job.faults.counts, other.faults.counts);
  op.peaks(job.faults.live, other.faults.live);
  op.float_peaks(job.usage.slowness, other.usage.slowness);
}

template <class Op>
void combine_blocks(BarRecord& bar, const BarRecord& other, Op& op) {
  op.counts(bar.closed, other.closed);
  op.peaks(bar.first_opened, other.first_opened);
  op.peaks(bar.shown, other.shown);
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
void combine_blocks(MetricRecord& metric, const MetricRecord& other, Op& op) {
  op.counts(metric.counts, other.counts);
  op.reals(metric.value, other.value);
}

template <class Op>
void combine_blocks(PhaseRecord& phase, const PhaseRecord& other, Op& op) {
  op.counts(phase.counts, other.counts);
  op.reals(phase.share, other.share);
  op.reals(phase.seconds, other.seconds);
  op.peaks(phase.live, other.live);
}

template <class Op>
void combine_blocks(HardwareRecord& hardware, const HardwareRecord& other, Op& op) {
  op.counts(hardware.ranks, other.ranks);
  op.reals(hardware.sum, other.sum);
  op.peaks(hardware.live, other.live);
}

/// Leaves each pair of parts to `combine_parts`.
template <class Op, class CombineParts>
void combine_record(Record& record, const Record& other, Op& op, CombineParts combine_parts) {
  op.counts(record.counts, other.counts);
  op.peaks(record.wanted, other.wanted);
  op.peaks(record.text, other.text);
  for_each_part([&]<class Part>() {
    auto& group = group_of<Part>(record);
    const auto& others = group_of<Part>(other);
    for (std::size_t i = 0; i < group.slots.size(); ++i)
      combine_parts(group.slots[i], others.slots[i]);
    op.peaks(group.slot_requests, others.slot_requests);
  });
}

}  // namespace rankbar::detail
