#pragma once

#include <string>

#include "logs/log_file.hpp"

namespace rankbar::cli {

// `rankbar status`. Each returns the exit code, or throws std::runtime_error.
// A target is a job id, an array task such as 812_3, or the path of a status file, a log or a
// folder.

struct StatusOptions {
  bool as_json = false;
  bool ranks = false;  // also asks each rank what it is doing
  bool check = false;  // the exit code says how the job stands
  ReadingOptions reading;
};

int status(const std::string& target, const StatusOptions& options);
}  // namespace rankbar::cli
