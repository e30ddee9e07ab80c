#pragma once

// Formats numbers and users' text, for alerts and for every output.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace rankbar::detail {

/// Three significant digits: 0.25, 88.1k, 12.3M.
std::string brief(double value);

/// Exact up to 99999, then like `brief` but rounded down, so that it never overstates a count.
std::string brief_count(std::int64_t count);

/// Always with a prefix for a power of `divisor`, and rounded down: 0.25, 999, 2.50M.
std::string with_prefix(double value, int divisor);

/// At most two units: 0.4s, 42s, 9m05s, 3h20m, 2d04h, 114Ty.
std::string duration_text(double seconds);

/// Ascending ranks or task ids as ranges, as `sbatch --array` takes them: 0-16,18,20-63.
std::string ranges_text(std::span<const std::int64_t> ids);

/// Makes any bytes safe on one line of a terminal or a log: control characters, direction marks
/// and bytes that are not UTF-8 become escapes such as \n and \x1b.
std::string printable(std::string_view text);

/// `printable`, in double quotes.
std::string in_quotes(std::string_view text);

}  // namespace rankbar::detail
