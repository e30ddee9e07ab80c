#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "record/report.hpp"

namespace rankbar::detail {

/// A report that is left in a mailbox, with all that a reader needs who has had no handshake.
struct RankSnapshot {
  int ranks = 0;
  int pid = 0;
  std::string host;
  double period = 0;  // within which the next will come, unless the rank has closed
  Report report;
};

/// Room for a rank at every limit.
inline constexpr std::size_t most_snapshot_bytes = std::size_t{32} << 20;

/// Whether its rank has closed.
bool is_last(const RankSnapshot& snapshot);

std::string encode(const RankSnapshot& snapshot);
/// Throws std::runtime_error, which says what is wrong in words that follow "it".
RankSnapshot decode_snapshot(std::string_view bytes);

}  // namespace rankbar::detail
