#pragma once

// Each parser returns nothing for a text that it does not accept.

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "rankbar/settings.hpp"
#include "settings/config.hpp"

namespace rankbar::detail {

/// In the order of the enum.
inline constexpr std::array<std::string_view, 4> display_names{"auto", "live", "log", "off"};

/// Seconds from "90", "250ms", "1.5h", "1h30m", "90 min", "HH:MM:SS" or "D-HH[:MM[:SS]]".
std::optional<double> parse_time(std::string_view given);

struct TimeParser {
  double least;
  double most;

  std::optional<double> operator()(std::string_view text) const {
    const auto seconds = parse_time(text);
    return seconds >= least && seconds <= most ? seconds : std::nullopt;
  }
};

std::optional<Display> parse_display(const std::string& text);
std::optional<bool> parse_switch(std::string text);
/// "40000-40099", "40000:40099" or "40000".
std::optional<PortRange> parse_ports(const std::string& text);
std::optional<std::string> parse_name(const std::string& text);
inline std::optional<std::string> parse_text(const std::string& text) { return text; }
/// Makes it absolute.
std::optional<std::string> parse_path(const std::string& text);

}  // namespace rankbar::detail
