#include "settings/parsers.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "record/limits.hpp"

namespace rankbar::detail {
namespace {

/// Takes a number off the front of `text`.
template <class Number>
std::optional<Number> take_number(std::string_view& text) {
  Number number{};
  if (text.starts_with('-')) return std::nullopt;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{}) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return number;
}

/// "10:00" is refused: to SLURM it is ten minutes, to most people ten hours.
std::optional<double> parse_clock_time(std::string_view text) {
  const auto field = [&](char after) {
    const auto number = take_number<int>(text);
    if (!number || (after != '\0' && !text.starts_with(after))) return -1;
    text.remove_prefix(after != '\0' ? 1 : 0);
    return *number;
  };
  const int days = text.find('-') != std::string_view::npos ? field('-') : 0;
  const int hours = field(':');
  const int minutes = field(':');
  const int seconds = field('\0');
  if (std::min({days, hours, minutes, seconds}) < 0 || minutes > 59 || seconds > 59 ||
      !text.empty()) {
    return std::nullopt;
  }
  return 86400.0 * days + 3600.0 * hours + 60.0 * minutes + seconds;
}

}  // namespace

std::optional<Display> parse_display(const std::string& text) {
  const auto* found = std::ranges::find(display_names, text);
  if (found == display_names.end()) return std::nullopt;
  return static_cast<Display>(found - display_names.begin());
}

std::optional<bool> parse_switch(std::string text) {
  for (char& character : text)
    character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  if (text == "1" || text == "true" || text == "yes" || text == "on") return true;
  if (text == "0" || text == "false" || text == "no" || text == "off") return false;
  return std::nullopt;
}

std::optional<std::string> parse_name(const std::string& text) {
  return text.size() <= limits::name_bytes ? std::optional(text) : std::nullopt;
}

std::optional<double> parse_time(std::string_view text) {
  if (text.find(':') != std::string_view::npos) return parse_clock_time(text);
  constexpr std::array<std::pair<std::string_view, double>, 6> units{
      {{"", 1}, {"s", 1}, {"ms", 0.001}, {"m", 60}, {"h", 3600}, {"d", 86400}}};
  const auto number = take_number<double>(text);
  for (const auto& [unit, seconds] : units) {
    if (number && text == unit && std::isfinite(*number * seconds)) return *number * seconds;
  }
  return std::nullopt;
}

std::optional<std::string> parse_path(const std::string& text) {
  std::error_code error;
  std::string path = std::filesystem::absolute(text, error);
  return error ? std::nullopt : std::optional(path);
}

}  // namespace rankbar::detail
