#pragma once

#include <string>
#include <vector>

#include "logs/log_file.hpp"
#include "rankbar/status.hpp"

namespace rankbar::cli {

/// One run's Statuses in order. The last says how it stands now, so there is at least one.
using RunHistory = std::vector<Status>;

struct JobHistory {
  Status now;                                // as `rankbar status` shows it
  std::vector<RunHistory> runs;              // that it covers, in the order of their starts
  int runs_left_out = 0;                     // of earlier work
  std::size_t runs_of_earlier_attempts = 0;  // which come first in `runs`
};

/// Of a job id, a log, a folder, or a history or status file. Lines that cannot be used are passed
/// over, with a warning. Throws std::runtime_error.
JobHistory read_history(const std::string& target, const ReadingOptions& options = {});

inline double start_of(const Status& status) { return status.time - status.elapsed; }

}  // namespace rankbar::cli
