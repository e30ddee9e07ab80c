#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cstring>
#include <random>

#include "record/record.hpp"
#include "record/report.hpp"

namespace rankbar::detail {
namespace {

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

Record random_record(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const Filling fill{random};
  const auto counts = [&](auto&... blocks) { (fill.counts(blocks, blocks), ...); };
  const auto reals = [&](auto&... blocks) { (fill.reals(blocks, blocks), ...); };
  const auto peaks = [&](auto&... blocks) { (fill.peaks(blocks, blocks), ...); };
  Record record;
  peaks(record);
  counts(record.counts, record.job.slots[0].counts);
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
    reals(phase.share);
  }
  for (HardwareRecord& hardware : record.hardware.slots) {
    counts(hardware.ranks);
    reals(hardware.sum);
  }
  return record;
}

Record operator+(Record a, const Record& b) {
  merge(a, b);
  return a;
}

auto bits(const Record& record) {
  return std::bit_cast<std::array<std::uint64_t, sizeof(Record) / 8>>(record);
}

RC_GTEST_PROP(Merge, IsCommutative, (std::uint64_t seed)) {
  const Record a = random_record(seed);
  const Record b = random_record(seed + 1);
  RC_ASSERT(bits(a + b) == bits(b + a));
  RC_ASSERT(bits(a + b) != bits(a));
}

RC_GTEST_PROP(Merge, IsAssociativeAlsoAcrossPassesAndWhenItSaturates, (std::uint64_t seed)) {
  const Record a = random_record(seed);
  const Record b = random_record(seed + 1);
  const Record c = random_record(seed + 2);
  RC_ASSERT(bits((a + b) + c) == bits(a + (b + c)));
}

RC_GTEST_PROP(Merge, LeavesARecordAsItIsBesideAnEmptyOne, (std::uint64_t seed)) {
  RC_ASSERT(bits(random_record(seed) + Record{}) == bits(random_record(seed)));
}

TEST(Merge, KeepsIntegersExactUntilTheySaturate) {
  BarRecord share;
  share.latest.counts.count = (Count{1} << 53) + 1;
  BarRecord sum;
  for (int rank = 0; rank < 4; ++rank) merge(sum, share);
  EXPECT_EQ(sum.latest.counts.count, 36028797018963972);
  for (int rank = 0; rank < 2000; ++rank) merge(sum, share);
  EXPECT_EQ(sum.latest.counts.count, max_count);
}

TEST(Peaks, SayWhoseTheyAre) {
  RankedMost most(2.5, 70000, 3.0);
  Merging{}.peaks(most, RankedMost(1.5, 3, 9.0));
  EXPECT_EQ(std::tuple(most.value(), most.rank(), most.note()), std::tuple(2.5, 70000, 3.0));

  Laggards behind(98, 0);
  for (const auto& [count, rank] : {std::pair{97, 5}, {97, 2}, {100, 9}})
    Merging{}.peaks(behind, Laggards(count, rank));
  EXPECT_EQ(std::pair(behind.first(), behind.last()), std::pair(2, 5));

  Least<Count> least;
  EXPECT_FALSE(least.get());
  for (const Count count : {5, 0, 7}) Merging{}.peaks(least, Least<Count>(count));
  EXPECT_EQ(least.get(), 0);
}

TEST(Report, SurvivesEncodingAndRefusesEveryTruncation) {
  Report report;
  report.rank = 7;
  const BarRecord bar = random_record(1).bars.slots[0];
  const News<BarRecord> news{{3, 4, bar}, {{2, 1, bar}}};
  report.news.of<BarRecord>()[11] = news;
  report.labels[11] = {Named::bar, 0, std::string("a\0\xff", 3)};
  const std::string bytes = encode(report);
  EXPECT_EQ(bytes.size(),
            empty_report_bytes + encoded_bytes(news) + encoded_bytes(report.labels[11]));
  EXPECT_EQ(encode(decode_report(bytes)), bytes);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(decode_report(bytes.substr(0, size)), std::runtime_error);
  }
  EXPECT_THROW(decode_report(bytes + "x"), std::runtime_error);
}

}  // namespace
}  // namespace rankbar::detail
