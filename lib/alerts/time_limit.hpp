#pragma once

#include <optional>
#include <vector>

#include "alerts/finding.hpp"
#include "eta/futures.hpp"
#include "rankbar/status.hpp"

namespace rankbar::detail {

/// The running bar that ends last, of those that have an ETA.
const BarStatus* last_to_end(const std::vector<BarStatus>& bars);

/// The job's ETA, or else that of the bar that ends last.
std::optional<Eta> longest_eta(const Status& status);

/// "--time=02:30:00", as sbatch takes it, rounded up to a minute.
std::string time_option(double seconds);

/// `time_limit`, for a job that has had `used` seconds of its allocation and has `left` more.
std::optional<Finding> find_time_limit(const std::vector<BarStatus>& bars, double used,
                                       double left);
/// The same, by the ETA of the whole job.
std::optional<Finding> find_time_limit_of_job(const Status& status, double used, double left);

}  // namespace rankbar::detail
