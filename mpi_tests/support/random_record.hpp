#pragma once

#include <random>

#include "record/record.hpp"

namespace rankbar::detail {

/// Fills each kind of block with values that are awkward for it.
struct Filling {
  std::mt19937_64& random;

  template <class Block>
  void counts(Block& block, const Block& /*unused*/) const {
    combine<Count>(block, block, [&](Count, Count) {
      return static_cast<Count>(random() % 4 == 0 ? random() >> 1 : random() % 100);
    });
  }
  /// Whole numbers, whose sums do not depend on their order.
  template <class Block>
  void reals(Block& block, const Block& /*unused*/) const {
    combine<double>(block, block,
                    [&](double, double) { return static_cast<double>(random() % 1000); });
  }
  template <class Block>
  void peaks(Block& block, const Block& /*unused*/) const {
    combine<std::uint64_t>(block, block,
                           [&](auto, auto) { return random() % 4 == 0 ? 0 : random(); });
  }
  template <class Block>
  void float_peaks(Block& block, const Block& /*unused*/) const {
    combine<std::uint32_t>(block, block,
                           [&](auto, auto) { return static_cast<std::uint32_t>(random() >> 34); });
  }
};

inline Record random_record(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const Filling fill{random};
  const auto counts = [&](auto&... blocks) { (fill.counts(blocks, blocks), ...); };
  const auto reals = [&](auto&... blocks) { (fill.reals(blocks, blocks), ...); };
  const auto peaks = [&](auto&... blocks) { (fill.peaks(blocks, blocks), ...); };
  Record record;
  peaks(record);
  counts(record.counts, record.job.slots[0].counts);
  counts(record.job.slots[0].program.counts, record.job.slots[0].waits.counts);
  counts(record.job.slots[0].stop.counts, record.job.slots[0].faults.counts);
  UsageRecord& usage = record.job.slots[0].usage;
  reals(record.job.slots[0].waits.reals, usage.reals);
  fill.float_peaks(usage.slowness, usage.slowness);
  for (BarRecord& bar : record.bars.slots) {
    bar.pass = static_cast<Count>(random() % 4);
    counts(bar.closed, bar.latest.counts, bar.before.counts);
    reals(bar.latest.reals);
    bar.latest.forecast.combine_with(bar.latest.forecast, fill);
  }
  for (MetricRecord& metric : record.metrics.slots) {
    metric.pass = static_cast<Count>(random() % 3);
    counts(metric.counts);
    reals(metric.value);
  }
  for (PhaseRecord& phase : record.phases.slots) {
    counts(phase.counts);
    reals(phase.share, phase.seconds);
  }
  for (HardwareRecord& hardware : record.hardware.slots) {
    counts(hardware.ranks);
    reals(hardware.sum);
  }
  return record;
}

inline auto bits(const Record& record) {
  return std::bit_cast<std::array<std::uint64_t, sizeof(Record) / 8>>(record);
}

}  // namespace rankbar::detail
