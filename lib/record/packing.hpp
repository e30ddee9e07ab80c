#pragma once

#include "record/packed_record.hpp"
#include "record/record.hpp"

namespace rankbar::detail {

/// Counts are sent as 32-bit halves, whose sums in a double are exact up to this many ranks.
inline constexpr int most_packed_ranks = 1 << 21;

PackedRecord pack(const Record& record);

struct Unpacked {
  /// Each slot has the highest of the ranks' passes.
  Record record;
  /// Whether all ranks were in those passes. Only then is `record` the merge of their Records.
  /// Otherwise each rank calls `catch_up` with `record` and sends its own Record again.
  bool same_passes = true;
};

Unpacked unpack(const PackedRecord& reduced);

/// Moves each slot up to the pass that it has in `leader`, as merging with that would.
void catch_up(Record& record, const Record& leader);

}  // namespace rankbar::detail
