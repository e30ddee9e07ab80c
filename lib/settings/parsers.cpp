#include "settings/parsers.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <sstream>
#include <utility>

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

/// SLURM's forms. "10:00" is refused: to SLURM it is ten minutes, to most people ten hours. After a
/// number of days, the first field is clearly hours.
std::optional<double> parse_clock_time(std::string_view text) {
  const bool has_days = text.find('-') != std::string_view::npos;
  const std::optional<int> days = has_days ? take_number<int>(text) : 0;
  if (!days) return std::nullopt;
  double seconds = 86400.0 * *days;
  char separator = has_days ? '-' : '\0';
  for (const double unit : {3600.0, 60.0, 1.0}) {
    if (text.empty() && has_days && separator == ':') break;
    if (separator != '\0' && !text.starts_with(separator)) return std::nullopt;
    text.remove_prefix(std::exchange(separator, ':') != '\0' ? 1 : 0);
    const std::optional<int> number = take_number<int>(text);
    if (!number || (unit < 3600 && *number > 59)) return std::nullopt;
    seconds += unit * *number;
  }
  return text.empty() ? std::optional(seconds) : std::nullopt;
}

void skip_spaces(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

/// Takes a unit off the front of `text`, and gives its seconds.
std::optional<double> take_unit(std::string_view& text) {
  constexpr std::array<std::pair<std::string_view, double>, 5> units{
      {{" ms msec msecs millisecond milliseconds ", 0.001},
       {" s sec secs second seconds ", 1},
       {" m min mins minute minutes ", 60},
       {" h hr hrs hour hours ", 3600},
       {" d day days ", 86400}}};
  const std::string word(text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz")));
  text.remove_prefix(word.size());
  for (const auto& [names, seconds] : units) {
    if (names.find(' ' + word + ' ') != std::string_view::npos) return seconds;
  }
  return std::nullopt;
}

/// In lower case, and without the spaces around it.
std::string tidied(std::string_view text) {
  skip_spaces(text);
  std::string tidy(text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
  for (char& character : tidy)
    character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  return tidy;
}

}  // namespace

std::optional<Display> parse_display(const std::string& text) {
  const auto* found = std::ranges::find(display_names, tidied(text));
  if (found == display_names.end()) return std::nullopt;
  return static_cast<Display>(found - display_names.begin());
}

std::optional<bool> parse_switch(std::string text) {
  text = tidied(text);
  if (text == "1" || text == "true" || text == "yes" || text == "on") return true;
  if (text == "0" || text == "false" || text == "no" || text == "off") return false;
  return std::nullopt;
}

std::optional<PortRange> parse_ports(const std::string& text) {
  std::istringstream in(text);
  PortRange range;
  if (!(in >> range.first)) return std::nullopt;
  range.last = range.first;
  char mark = 0;
  if (in >> mark && ((mark != '-' && mark != ':') || !(in >> range.last) || in >> mark))
    return std::nullopt;
  const bool is_valid = range.first >= 1 && range.first <= range.last && range.last <= 65535;
  return is_valid ? std::optional(range) : std::nullopt;
}

std::optional<std::string> parse_name(const std::string& text) {
  return text.size() <= limits::name_bytes ? std::optional(text) : std::nullopt;
}

std::optional<double> parse_time(std::string_view given) {
  const std::string tidy = tidied(given);
  std::string_view text = tidy;
  if (text.find_first_not_of("0123456789:-") == std::string_view::npos &&
      text.find_first_of(":-") != std::string_view::npos)
    return parse_clock_time(text);
  double seconds = 0;
  for (double last_unit = HUGE_VAL; const auto number = take_number<double>(text);) {
    skip_spaces(text);
    // Only a number alone may go without its unit: "1h30" could end in minutes or in seconds.
    const auto unit = text.empty() && std::isinf(last_unit) ? 1 : take_unit(text);
    if (!unit || *unit >= std::exchange(last_unit, *unit)) break;
    seconds += *number * *unit;
    skip_spaces(text);
    if (text.empty() && std::isfinite(seconds)) return seconds;
  }
  return std::nullopt;
}

std::optional<std::string> parse_path(const std::string& text) {
  std::error_code error;
  std::string path = std::filesystem::absolute(text, error);
  return error ? std::nullopt : std::optional(path);
}

}  // namespace rankbar::detail
