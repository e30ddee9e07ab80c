#include "text/wording.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include "os/format.hpp"

namespace rankbar::detail {
namespace {

constexpr std::string_view prefixes = "kMGTPE";

bool is_unsafe(utf8proc_int32_t code) {
  const utf8proc_property_t& property = *utf8proc_get_property(code);
  switch (property.bidi_class) {
    case UTF8PROC_BIDI_CLASS_LRE:
    case UTF8PROC_BIDI_CLASS_LRO:
    case UTF8PROC_BIDI_CLASS_RLE:
    case UTF8PROC_BIDI_CLASS_RLO:
    case UTF8PROC_BIDI_CLASS_PDF:
    case UTF8PROC_BIDI_CLASS_LRI:
    case UTF8PROC_BIDI_CLASS_RLI:
    case UTF8PROC_BIDI_CLASS_FSI:
    case UTF8PROC_BIDI_CLASS_PDI:
      return true;
    default:
      return property.category == UTF8PROC_CATEGORY_CC ||
             property.category == UTF8PROC_CATEGORY_ZL || property.category == UTF8PROC_CATEGORY_ZP;
  }
}

}  // namespace

std::string brief(double value) {
  double scaled = value;
  std::size_t thousands = 0;
  while (std::abs(scaled) >= 999.5 && thousands < prefixes.size()) {
    scaled /= 1000;
    ++thousands;
  }
  if (thousands == 0 || std::abs(scaled) >= 999.5) return format_text("{:.3g}", value);
  return format_text("{:.3g}{}", scaled, prefixes[thousands - 1]);
}

std::string brief_count(std::int64_t count) {
  std::string digits = std::to_string(count);
  if (count < 100000) return digits;
  const std::size_t thousands = (digits.size() - 1) / 3;
  const std::size_t whole = digits.size() - 3 * thousands;
  digits.resize(3);
  if (whole < 3) digits.insert(whole, ".");
  return digits + prefixes[thousands - 1];
}

std::string with_prefix(double value, int divisor) {
  std::size_t power = 0;
  for (; value >= 1000 && power < prefixes.size() && divisor > 1; ++power) value /= divisor;
  if (power == 0) return brief(std::min(value, 999.0));
  const int decimals = value < 10 ? 2 : (value < 100 ? 1 : 0);
  const double step = std::pow(10, -decimals);
  return format_text("{:.{}f}{}", std::floor(value / step + 1e-9) * step, decimals,
                     prefixes[power - 1]);
}

std::string duration_text(double seconds) {
  constexpr double year = 365.25 * 86400;
  if (seconds >= year) return brief(seconds / year) + "y";
  if (seconds < 0.0995) return format_text("{:.0f}ms", std::max(seconds, 0.0) * 1000);
  if (seconds < 9.95) return format_text("{:.1f}s", seconds);
  const auto whole = std::llround(seconds);
  if (whole < 60) return format_text("{}s", whole);
  if (whole < 3600) return format_text("{}m{:02}s", whole / 60, whole % 60);
  const auto minutes = std::llround(seconds / 60);
  if (minutes < 1440) return format_text("{}h{:02}m", minutes / 60, minutes % 60);
  const auto hours = std::llround(seconds / 3600);
  return format_text("{}d{:02}h", hours / 24, hours % 24);
}

std::string ranges_text(std::span<const std::int64_t> ids) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < ids.size(); first = ++last) {
    while (last + 1 < ids.size() && ids[last + 1] - 1 == ids[last]) ++last;
    text += format_text("{}{}", text.empty() ? "" : ",", ids[first]);
    if (last > first) text += format_text("-{}", ids[last]);
  }
  return text;
}

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                         std::ssize(text), &code);
    const std::size_t taken = length > 0 ? static_cast<std::size_t>(length) : 1;
    if (length > 0 && !is_unsafe(code)) {
      safe += text.substr(0, taken);
    } else if (text[0] == '\n' || text[0] == '\t' || text[0] == '\r') {
      safe += text[0] == '\n' ? "\\n" : (text[0] == '\t' ? "\\t" : "\\r");
    } else if (taken == 1) {
      safe += format_text("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else {
      safe += format_text("\\u{:04x}", code);
    }
    text.remove_prefix(taken);
  }
  return safe;
}

std::string in_quotes(std::string_view text) { return '"' + printable(text) + '"'; }

}  // namespace rankbar::detail
