#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "record/report.hpp"

namespace rankbar::detail {

/// A report that is left in a mailbox, with all that a reader needs who has had no handshake.
struct Letter {
  int ranks = 0;
  int pid = 0;
  std::string host;
  double period = 0;  // within which the next will come, unless the rank has closed
  Report report;
};

/// Room for a rank at every limit.
inline constexpr std::size_t most_letter_bytes = std::size_t{32} << 20;

/// Whether its rank has closed.
bool is_last(const Letter& letter);

std::string encode(const Letter& letter);
/// Throws std::runtime_error, which says what is wrong in words that follow "it".
Letter decode_letter(std::string_view bytes);

}  // namespace rankbar::detail
