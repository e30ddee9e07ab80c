#pragma once

#include <array>
#include <optional>
#include <vector>

#include "cli/report/history.hpp"

namespace rankbar::cli {

/// Where the time of all attempts has gone. The parts add up to `seconds`.
struct Goodput {
  enum Part { progress, start_up, data, checkpoints, hangs, suspended, restarts, redone, ending };
  struct Name {
    const char* key;
    const char* words;
  };
  static constexpr std::array<Name, 9> names{{{"progress", "lasting progress"},
                                              {"start_up", "start-up"},
                                              {"data", "waiting for data"},
                                              {"checkpoints", "checkpoints"},
                                              {"hangs", "hangs"},
                                              {"suspended", "suspended"},
                                              {"restarts", "restarts"},
                                              {"redone", "steps done again"},
                                              {"ending", "after the last step"}}};

  double seconds = 0;
  /// One that is not known is in `progress`.
  std::array<std::optional<double>, names.size()> parts = {};
  std::optional<std::int64_t> steps_redone = std::nullopt;
  double queued = 0;  // between attempts, when the job held no machines; it is not in `seconds`
};

/// `runs` are in the order of their starts. Nothing if they ran side by side, or lack a Course.
std::optional<Goodput> goodput_of(const std::vector<RunHistory>& runs);

}  // namespace rankbar::cli
