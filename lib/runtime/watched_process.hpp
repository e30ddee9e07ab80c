#pragma once

#include <unistd.h>

#include <functional>
#include <optional>
#include <string>

#include "record/sample.hpp"
#include "stacks/stack_taker.hpp"

namespace rankbar::detail {

/// The process whose work a rank reports. That is the rank's own, unless whoever joins gives
/// another.
struct WatchedProcess {
  std::function<std::optional<WaitSample>()> sample_waits;
  StackTaker stacks;
  pid_t pid = getpid();
  /// While this holds, the rank only publishes its Status, and leaves all else to that process.
  std::function<bool()> reports_itself = [] { return false; };
  std::optional<Strings> command = std::nullopt;  // of another process
  // As in Status.
  std::optional<std::string> job = std::nullopt;
  std::string program = {};
  std::string script = {};
};

}  // namespace rankbar::detail
