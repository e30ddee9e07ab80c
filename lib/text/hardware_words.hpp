#pragma once

// Formats hardware readings. `name` is a key of Status::hardware.

#include <string>
#include <string_view>

namespace rankbar::detail {

/// "12%", "1.2GB" or "88MB/s".
std::string reading_figure(std::string_view name, double value);

/// "GPU 12%" or "reading 88MB/s".
std::string reading_text(std::string_view name, double value);

/// Whether two values differ enough, both as a ratio and as an amount, to be worth showing.
bool differs(std::string_view name, double one, double other);

}  // namespace rankbar::detail
