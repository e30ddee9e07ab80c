#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "record/report.hpp"

namespace rankbar::detail {

/// What a rank writes to a store. It also says who wrote it, since there may be no handshake.
struct RankSnapshot {
  int ranks = 0;
  int pid = 0;
  std::string host;
  double period = 0;  // the next one comes within this time, unless the rank has closed
  Report report;
};

/// Enough for a rank that has reached every limit.
inline constexpr std::size_t most_snapshot_bytes = std::size_t{32} << 20;

/// Whether its rank has closed.
bool is_last(const RankSnapshot& snapshot);

std::string encode(const RankSnapshot& snapshot);
/// Throws std::runtime_error, whose message completes a sentence about "it".
RankSnapshot decode_snapshot(std::string_view bytes);

}  // namespace rankbar::detail
