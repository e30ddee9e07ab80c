#include "output/line.hpp"

#include <utf8proc.h>

#include <array>
#include <limits>

namespace rankbar::detail {
namespace {

struct Prefix {
  std::size_t bytes = 0;
  int columns = 0;
};

/// The longest prefix of the text that fits in `columns`.
Prefix prefix_of(std::string_view text, int columns) {
  constexpr utf8proc_int32_t emoji_selector = 0xFE0F;  // widens the preceding character
  Prefix prefix;
  while (prefix.bytes < text.size()) {
    utf8proc_int32_t code = 0;
    const auto length =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(&text[prefix.bytes]),
                         static_cast<utf8proc_ssize_t>(text.size() - prefix.bytes), &code);
    const int width = length < 0 || code == emoji_selector ? 1 : utf8proc_charwidth(code);
    if (width > columns - prefix.columns) break;
    prefix.bytes += length < 0 ? 1 : static_cast<std::size_t>(length);
    prefix.columns += width;
  }
  return prefix;
}

}  // namespace

int width_of(std::string_view text) {
  return prefix_of(text, std::numeric_limits<int>::max()).columns;
}

std::string shortened(std::string_view text, int columns, TerminalFeatures features) {
  if (width_of(text) <= columns) return std::string(text);
  const std::string_view mark = features.unicode ? "…" : "..";
  if (columns < width_of(mark)) return "";
  return std::string(text.substr(0, prefix_of(text, columns - width_of(mark)).bytes)).append(mark);
}

Line& Line::add(std::string_view printable_text, TextStyle style) {
  constexpr std::array<std::string_view, 7> codes{"",         "\033[1m",  "\033[2m", "\033[36m",
                                                  "\033[32m", "\033[33m", "\033[31m"};
  const std::string text = shortened(printable_text, room_, features_);
  room_ = text == printable_text ? room_ - width_of(text) : 0;
  const bool styled = features_.colour && style != TextStyle::plain && !text.empty();
  if (styled) bytes_ += codes.at(static_cast<std::size_t>(style));
  bytes_ += text;
  if (styled) bytes_ += "\033[m";
  return *this;
}

}  // namespace rankbar::detail
