#pragma once

// The tables in which Python keeps the line of each instruction. Both functions return zero if the
// instruction has no line, and throw std::runtime_error if the table is cut short.

#include <cstdint>
#include <string_view>

namespace rankbar::detail {

/// For Python 3.10. `offset` is in bytes from the start of the code.
int line_in_line_table(std::string_view table, int first_line, std::int64_t offset);

/// For Python 3.11 and later, whose tables also have the columns.
int line_in_location_table(std::string_view table, int first_line, std::int64_t offset);

}  // namespace rankbar::detail
