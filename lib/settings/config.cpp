#include "settings/config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "record/limits.hpp"

namespace rankbar::detail {
namespace {

constexpr std::array<std::string_view, 4> display_names{"auto", "live", "log", "off"};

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

class Reader {
 public:
  Reader(Config& config, const Variables& variables) : config_(config), variables_(variables) {}

  /// The variable's text, or else the field's, as `parse` understands it.
  template <class Field, class Parse>
  auto read(const char* name, const std::optional<Field>& field, Parse parse,
            std::string_view problem) -> decltype(parse(std::string())) {
    Config::Given& given = config_.given[name];
    given.text = variables_(name).value_or(field ? fmt::format("{}", *field) : "");
    if (given.text.empty()) return std::nullopt;
    auto value = parse(given.text);
    if (!value)
      given.complaint = fmt::format(R"({}="{}" {})", name, given.text.substr(0, 200), problem);
    return value;
  }

  std::optional<double> time(const char* name, std::optional<double> field, double least,
                             double most, std::string_view problem) {
    const auto parse = [&](const std::string& text) {
      const auto seconds = parse_time(text);
      return seconds >= least && seconds <= most ? seconds : std::nullopt;
    };
    return read(name, field, parse, problem);
  }

  std::optional<std::string> path(const char* name, const std::optional<std::string>& field) {
    const auto parse = [](const std::string& text) -> std::optional<std::string> {
      std::error_code error;
      std::string path = std::filesystem::absolute(text, error);
      return error ? std::nullopt : std::optional(path);
    };
    return read(name, field, parse,
                "is relative to a working directory that is gone; give a full path");
  }

 private:
  Config& config_;
  const Variables& variables_;
};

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

}  // namespace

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

Config configure(const Settings& settings, const Variables& variables) {
  constexpr double ages = 1e10;
  Config config;
  Reader reader(config, variables);
  config.name = settings.name.substr(0, limits::name_bytes);

  std::optional<std::string_view> display;
  if (settings.display) display = display_names.at(static_cast<std::size_t>(*settings.display));
  config.display =
      reader.read("RANKBAR_DISPLAY", display, parse_display, "is not auto, live, log or off")
          .value_or(config.display);
  config.interval = reader
                        .time("RANKBAR_INTERVAL", settings.interval, 0.001, 3600,
                              "is not a time from 1ms to 1h; try 0.5s")
                        .value_or(config.interval);
  config.log_interval = reader
                            .time("RANKBAR_LOG_INTERVAL", settings.log_interval, 0.001, ages,
                                  "is not a time above zero; try 30s")
                            .value_or(config.log_interval);
  config.stall_after = reader.time("RANKBAR_STALL_AFTER", settings.stall_after, 0.001, ages,
                                   "is not a time above zero; try 5m");
  config.time_limit = reader.time("RANKBAR_TIME_LIMIT", settings.time_limit, 0.001, ages,
                                  "is not a time above zero; try 1.5h or 01:30:00");
  config.status = reader.path("RANKBAR_STATUS", settings.status);
  config.history = reader.path("RANKBAR_HISTORY", settings.history);
  config.prometheus = reader.path("RANKBAR_PROMETHEUS", settings.prometheus);
  config.dir = reader.path("RANKBAR_DIR", settings.dir);
  config.job = reader.read("RANKBAR_JOB", settings.job, parse_name, "is longer than 255 bytes");
  config.disable = reader.read("RANKBAR_DISABLE", settings.disable, parse_switch, "is not 1 or 0")
                       .value_or(false);
  return config;
}

}  // namespace rankbar::detail
