#pragma once

#include <memory>
#include <optional>

#include "launch/launch.hpp"
#include "rankbar/settings.hpp"
#include "runtime/watched_process.hpp"

namespace rankbar::detail {

/// What a caller knows, or wants, beyond the settings and the launcher's variables.
struct Hints {
  /// At close, rank 0 waits for the other ranks while they live. With this, it waits no longer than
  /// so many seconds without progress: for callers who never agreed to a collective close, and may
  /// be awaited. RANKBAR_STALL_AFTER wins over it.
  std::optional<double> timeout = std::nullopt;
  /// Whether rank 0 waits like that when its process exits with code 0 and the Job is still open.
  bool waits_at_exit = false;
  /// The same on all ranks. A program that a rank starts inherits its variables, but not this.
  std::string program = {};
  std::optional<Group> group = std::nullopt;
  /// The caller also passes the invitation on itself, so the ranks can do without a directory.
  bool passes_invitation = false;
  /// The process is exiting and has opened no bar. It joins only so that no rank waits for it.
  bool only_to_close = false;
  /// The program has only imported rankbar. Nothing is shown until there is a bar or an alert.
  bool is_unasked = false;
  std::optional<WatchedProcess> watched = std::nullopt;
};

class Engine;

/// Null if this process is to go on without rankbar.
std::shared_ptr<Engine> start_from_environment(const Settings& settings, const Hints& hints);

}  // namespace rankbar::detail
