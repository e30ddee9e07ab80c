#pragma once

#include <optional>
#include <span>
#include <string>

#include "launch/launch.hpp"
#include "launch/time_left.hpp"

namespace rankbar::detail {

/// As in Launch.
struct LaunchNames {
  std::string job;
  std::string step;
  bool step_is_unique = true;
};

/// A launcher, which starts ranks, or a scheduler, which runs jobs. Some are both.
struct LaunchSystem {
  // A launcher's variables.
  const char* rank = nullptr;
  const char* size = nullptr;
  /// Nothing if another launcher has set those variables, or they are only inherited.
  std::optional<LaunchNames> (*names)(const Variables&) = nullptr;
  /// The variable with the seconds after which the launcher ends its ranks.
  const char* timeout = nullptr;

  /// A scheduler's id of this job. Nothing outside its jobs.
  std::optional<std::string> (*job)(const Variables&) = nullptr;
  AskTimeLeft* ask_time_left = nullptr;
};

/// Those that usually run inside others come first. A process belongs to the nearest launcher that
/// has started it, and to the last scheduler that runs it.
std::span<const LaunchSystem> launch_systems();

/// The id of the step, if srun has started this process or one of its ancestors.
std::optional<std::int64_t> srun_step_in(const Variables& variables);

}  // namespace rankbar::detail
