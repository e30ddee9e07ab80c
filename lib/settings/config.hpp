#pragma once

#include <map>
#include <optional>
#include <string>

#include "os/process.hpp"
#include "rankbar/settings.hpp"

namespace rankbar::detail {

/// The least stall timeout, in seconds, unless `stall_after` sets one.
inline constexpr double default_stall_timeout = 120;

/// How many times longer the first step may take. It may compile, or load a checkpoint.
inline constexpr double first_step_grace = 10;

/// With the time that a round takes, this keeps the counts on screen under half a second old.
inline constexpr double longest_default_interval = 0.4;

struct PortRange {
  int first = 0;
  int last = 0;
};

/// The settings in force, with their defaults. settings/table.hpp says how each is read.
struct Config {
  std::string name;
  Display display = Display::automatic;
  std::optional<double> fixed_interval;
  double log_interval = 60;
  std::optional<double> stall_after;
  std::optional<double> time_limit;
  std::optional<double> stop_margin;
  std::optional<double> abort_after;
  std::optional<std::string> on_alert;  // a shell command
  // Paths are absolute, since the program may change its working directory.
  std::optional<std::string> status;
  std::optional<std::string> history;
  std::optional<std::string> prometheus;
  std::optional<std::string> dir;
  std::optional<std::string> job;
  std::optional<std::string> programs;  // folders, with colons between them
  std::optional<PortRange> ports;
  bool stacks = true;
  bool remember = true;
  bool disable = false;

  /// The time between two rounds at a job's start.
  double interval() const { return fixed_interval.value_or(0.2); }
  /// What that time grows to over MPI, so that a long job is woken less often.
  double longest_interval() const { return fixed_interval.value_or(longest_default_interval); }

  struct Given {
    std::string text;       // empty if the setting was not given
    std::string complaint;  // empty if it was understood
  };
  /// Every setting by the name of its variable, whether it was given there or in code.
  std::map<std::string, Given> given;
};

/// A variable wins over the same setting in code. A bad value leaves the default, and a complaint.
Config configure(const Settings& settings, const Variables& variables);

}  // namespace rankbar::detail
