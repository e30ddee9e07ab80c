#pragma once

#include <atomic>
#include <cstdint>

#include "record/program_record.hpp"

namespace rankbar::cli {

/// What the parent tells its helpers, in memory that they share. Only the parent writes it.
struct ParentState {
  std::atomic<bool> program_is_stopped{false};
  /// While the parent is stopped because the program is, the number of that stop. Otherwise zero.
  std::atomic<int> stop_with_program{0};
  std::atomic<int> continues{0};  // how often it has got SIGCONT
  std::atomic<bool> was_told_to_end{false};
  std::atomic<bool> was_signalled{false};  // to end, or as a warning of the time limit
  std::atomic<bool> has_exited{false};     // set after `exit`, and after all output is relayed
  detail::ProgramExit exit;
};

}  // namespace rankbar::cli
