#pragma once

#include <string>

namespace rankbar::cli {

// `rankbar status`. Each returns the exit code, or throws std::runtime_error.
// A target is a job id, an array task such as 812_3, or the path of a status file.

struct StatusOptions {
  bool as_json = false;
  bool ranks = false;  // also asks each rank what it is doing
  bool check = false;  // the exit code says how the job stands
};

int status(const std::string& target, const StatusOptions& options);
/// The user's recent jobs, newest first.
int list_jobs(bool as_json);

}  // namespace rankbar::cli
