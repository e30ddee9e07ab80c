#pragma once

#include <optional>

#include "exchange/store/torch_store.hpp"
#include "inspect/shared_page.hpp"
#include "rankbar/job.hpp"
#include "system/launch.hpp"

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
  std::optional<StoreAddress> store = std::nullopt;
  /// The process is exiting and has opened no bar. It joins only so that no rank waits for it.
  bool only_to_close = false;
  std::optional<WrappedProgram> wrapped = std::nullopt;
};

Job join_environment(const Settings& settings, const Hints& hints);

}  // namespace rankbar::detail
