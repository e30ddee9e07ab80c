#pragma once

#include <fmt/format.h>

#include <string>

namespace rankbar::detail {

std::string vformat_text(fmt::string_view format, fmt::format_args arguments);

/// As fmt::format. fmt is used as headers, so each file that called it directly would compile all
/// of it again, which takes two seconds.
template <class... Arguments>
std::string format_text(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
#if FMT_VERSION < 100000
  const fmt::string_view text = format;
#else
  const fmt::string_view text = format.get();
#endif
  return vformat_text(text, fmt::make_format_args(arguments...));
}

}  // namespace rankbar::detail
