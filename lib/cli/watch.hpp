#pragma once

#include <string>

#include "logs/log_file.hpp"

namespace rankbar::cli {

struct WatchOptions {
  bool wait = false;       // for a job that has yet to start
  bool all_steps = false;  // of its SLURM allocation
  std::string on_alert;    // a shell command
  ReadingOptions reading;
};

/// `rankbar watch`. Returns the exit code, or throws std::runtime_error.
int watch(const std::string& target, const WatchOptions& options);

}  // namespace rankbar::cli
