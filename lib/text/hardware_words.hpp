#pragma once

// How hardware readings are put into words. `name` is a key of Status::hardware.

#include <string>
#include <string_view>

namespace rankbar::detail {

/// "12%", "1.2GB" or "88MB/s".
std::string reading_figure(std::string_view name, double value);

/// "GPU 12%" or "reading 88MB/s".
std::string reading_text(std::string_view name, double value);

/// Whether two values are far enough apart, as a ratio and as an amount, to explain anything.
bool differs(std::string_view name, double one, double other);

}  // namespace rankbar::detail
