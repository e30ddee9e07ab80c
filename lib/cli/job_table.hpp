#pragma once

#include <optional>
#include <rankbar/status.hpp>
#include <string>
#include <vector>

#include "output/terminal.hpp"

namespace rankbar::cli {

struct ListedJob {
  Status status;
  std::string name = {};  // in SLURM
  double updated_at = 0;
};

/// With a `window`, no line is too wide for it, and a last line counts the jobs that have no room.
std::vector<std::string> job_table(const std::vector<ListedJob>& jobs,
                                   std::optional<detail::WindowSize> window);

}  // namespace rankbar::cli
