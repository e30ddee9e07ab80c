#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "rankbar/settings.hpp"
#include "system/process.hpp"

namespace rankbar::detail {

/// Settings, with the environment laid over them, checked and completed with defaults.
struct Config {
  std::string name;
  Display display = Display::automatic;
  double interval = 0.2;
  double log_interval = 60;
  std::optional<double> stall_after;
  std::optional<double> time_limit;
  // Paths are absolute, since the application may change its working directory.
  std::optional<std::string> status;
  std::optional<std::string> history;
  std::optional<std::string> prometheus;
  std::optional<std::string> dir;
  std::optional<std::string> job;
  bool disable = false;

  struct Given {
    std::string text;       // empty if the setting was not given
    std::string complaint;  // empty if it was understood
  };
  /// Every variable by name, whether it was given there or in code.
  std::map<std::string, Given> given;
};

Config configure(const Settings& settings, const Variables& variables);

/// Seconds from "90", "90s", "250ms", "1.5h", "2d", "HH:MM:SS" or "D-HH:MM:SS".
std::optional<double> parse_time(std::string_view text);

}  // namespace rankbar::detail
