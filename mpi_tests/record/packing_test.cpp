#include "record/packing.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

#include "support/random_record.hpp"

namespace rankbar::detail {
namespace {

/// As a channel that has only "max" and "sum" would.
Unpacked reduce_packed(const std::vector<Record>& records) {
  PackedRecord all{};
  for (const Record& record : records) {
    const PackedRecord packed = pack(record);
    for (int i = 0; i < PackedRecord::peak_words; ++i)
      all.peaks[i] = std::max(all.peaks[i], packed.peaks[i]);
    for (int i = 0; i < PackedRecord::sum_words; ++i) all.sums[i] += packed.sums[i];
  }
  return unpack(all);
}

RC_GTEST_PROP(Packing, LosesNoBitOfARecord, (std::uint64_t seed)) {
  const Unpacked back = unpack(pack(random_record(seed)));
  RC_ASSERT(bits(back.record) == bits(random_record(seed)));
  RC_ASSERT(back.same_passes);
}

RC_GTEST_PROP(Packing, GivesTheMergeOnceTheRanksHaveCaughtUpWithEachOther, (std::uint64_t seed)) {
  std::vector<Record> records;
  Record merged;
  for (std::uint64_t rank = 0; rank < 3 + seed % 6; ++rank) {
    merge(merged, records.emplace_back(random_record(seed + rank)));
  }
  const Unpacked first = reduce_packed(records);
  RC_ASSERT(!first.same_passes);
  for (Record& record : records) catch_up(record, first.record);
  const Unpacked second = reduce_packed(records);
  RC_ASSERT(second.same_passes);
  RC_ASSERT(bits(second.record) == bits(merged));
}

TEST(Packing, KeepsCountsExactOnTheMostRanks) {
  Record record;
  record.counts = {.closed = 0x3FF'FFFF'FFFF, .pending = 0x400'0000'0000};
  PackedRecord packed = pack(record);
  for (double& sum : packed.sums) sum *= most_packed_ranks;
  EXPECT_EQ(unpack(packed).record.counts.closed, 0x3FF'FFFF'FFFF * most_packed_ranks);
  EXPECT_EQ(unpack(packed).record.counts.pending, max_count);
}

}  // namespace
}  // namespace rankbar::detail
