#pragma once

#include <optional>
#include <string>

#include "rankbar/abi.hpp"

namespace rankbar {

enum class Display { automatic, live, log, off };

/// Each field except `name` is overridden by an environment variable: RANKBAR_ plus its name in
/// capitals. Rank 0's settings apply to the whole job. Times are seconds. See docs/command.md.
struct RANKBAR_STD_ABI Settings {
  /// Tells Jobs apart in the output.
  std::string name = {};
  std::optional<Display> display = std::nullopt;
  std::optional<double> interval = std::nullopt;
  std::optional<double> log_interval = std::nullopt;
  std::optional<double> stall_after = std::nullopt;
  std::optional<double> time_limit = std::nullopt;
  std::optional<std::string> status = std::nullopt;
  std::optional<std::string> history = std::nullopt;
  std::optional<std::string> prometheus = std::nullopt;
  std::optional<std::string> dir = std::nullopt;
  std::optional<std::string> job = std::nullopt;
  std::optional<bool> disable = std::nullopt;
};

}  // namespace rankbar
