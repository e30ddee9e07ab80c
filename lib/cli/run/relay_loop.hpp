#pragma once

#include "cli/run/relay.hpp"

namespace rankbar::cli {

struct RelaySetup {
  int source;
  int target;
  /// A socket that the parent shuts when the program has ended. The relay closes it when all that
  /// was written until then has arrived.
  int control;
  int wake_monitor;
  bool keeps_lines_whole;
};

/// The whole life of a Relay's process.
void relay_until_the_end(const RelaySetup& setup, RelayState& state);

}  // namespace rankbar::cli
