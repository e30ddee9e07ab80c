#include "stacks/python_lines.hpp"

#include <limits>

#include "record/bytes.hpp"

namespace rankbar::detail {
namespace {

int as_line(std::int64_t line) {
  return line > 0 && line <= std::numeric_limits<int>::max() ? static_cast<int>(line) : 0;
}

/// Six bits in each byte, the lowest first. The lowest of all is the sign.
std::int64_t take_signed_number(ByteReader& in) {
  std::int64_t number = 0;
  for (int shift = 0; shift < 36; shift += 6) {
    const auto byte = in.take<std::uint8_t>();
    number |= std::int64_t{byte & 63} << shift;
    if ((byte & 64) == 0) break;
  }
  return (number & 1) != 0 ? -(number >> 1) : number >> 1;
}

}  // namespace

int line_in_line_table(std::string_view table, int first_line, std::int64_t offset) {
  constexpr int no_line = -128;
  ByteReader in{table};
  for (std::int64_t line = first_line;;) {
    offset -= in.take<std::uint8_t>();
    const auto change = in.take<std::int8_t>();
    if (change != no_line) line += change;
    if (offset < 0) return change == no_line ? 0 : as_line(line);
  }
}

int line_in_location_table(std::string_view table, int first_line, std::int64_t offset) {
  constexpr int same_line = 10;  // the next two kinds mean one and two lines further
  constexpr int first_long_kind = 13;
  constexpr int no_line = 15;
  ByteReader in{table};
  for (std::int64_t line = first_line;;) {
    // Only the first byte of an entry has the top bit. The columns are skipped.
    const auto first = in.take<std::uint8_t>();
    if (first < 128) continue;
    const int kind = (first >> 3) & 15;
    if (kind > same_line && kind < no_line)
      line += kind < first_long_kind ? kind - same_line : take_signed_number(in);
    offset -= std::int64_t{2} * ((first & 7) + 1);
    if (offset < 0) return kind == no_line ? 0 : as_line(line);
  }
}

}  // namespace rankbar::detail
