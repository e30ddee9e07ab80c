#pragma once

#include <optional>
#include <string>
#include <vector>

#include "logs/log_file.hpp"

namespace rankbar::cli {

/// What is known of a log's program from elsewhere. Times are Unix times.
struct Surroundings {
  double now = 0;
  std::optional<bool> is_alive = std::nullopt;
  std::optional<double> job_started_at = std::nullopt;
  std::optional<double> process_started_at = std::nullopt;
  double suspended_for = 0;     // in all, as the scheduler says
  std::string last_words = {};  // in another of the job's files
  bool has_ended_well = false;  // as the scheduler says
};

/// Where the run stood when, and the time of the file's last write on the same clock.
struct Timeline {
  std::vector<Mark> marks;
  double written_at = 0;
  double longest_gap = 0;  // between two outputs
};

/// By the log's own clock, or else by the looks at it.
Timeline timeline_of(const LogFile& log, const Surroundings& around, const Progress& progress);

/// When the latest run began, if its log says so in a way that fits this host's time zone.
std::optional<double> start_by_own_date(const LogFile& log);

}  // namespace rankbar::cli
