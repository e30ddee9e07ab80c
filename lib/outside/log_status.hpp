#pragma once

#include <optional>
#include <rankbar/status.hpp>
#include <string>

#include "logs/log_file.hpp"

namespace rankbar::cli {

/// What is known of a log's program from elsewhere. Times are Unix times.
struct Surroundings {
  double now = 0;
  std::optional<bool> is_alive = std::nullopt;
  std::optional<double> job_started_at = std::nullopt;
  std::optional<double> process_started_at = std::nullopt;
  std::string last_words = {};  // in another of the job's files
  bool has_ended_well = false;  // as the scheduler says
};

/// Of the latest run in a log, with the earlier ones as steps.
Status status_of_log(const LogFile& log, const Surroundings& around);

/// What `latest` would have been earlier, as far as the log's clock shows.
std::vector<Status> history_of_log(const LogFile& log, const Status& latest);

/// When the latest run began, if its log says so in a way that fits this host's time zone.
std::optional<double> start_by_own_date(const LogFile& log);

}  // namespace rankbar::cli
