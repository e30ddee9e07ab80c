#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "record/report.hpp"

namespace rankbar::detail {

/// What a rank writes to a store. It also says who wrote it, since there may be no handshake.
struct RankSnapshot {
  int ranks = 0;
  int pid = 0;
  std::string host;
  double period = 0;  // the next one comes within this time, unless the rank has closed
  Report report;
  /// The snapshots of the ranks that this one speaks for. Its period holds for them too.
  std::vector<RankSnapshot> relayed = {};
  double age = 0;  // of a relayed snapshot, when it was passed on
};

/// Enough for a rank that has reached every limit.
inline constexpr std::size_t most_snapshot_bytes = std::size_t{32} << 20;

/// Whether its rank has closed.
bool is_last(const RankSnapshot& snapshot);

std::string encode(const RankSnapshot& snapshot);
/// Throws std::runtime_error, whose message completes a sentence about "it".
RankSnapshot decode_snapshot(std::string_view bytes);

}  // namespace rankbar::detail
