#pragma once

#include <optional>
#include <vector>

#include "alerts/finding.hpp"
#include "rankbar/status.hpp"

namespace rankbar::detail {

/// The running bar that ends last, of those that have an ETA.
const BarStatus* last_to_end(const std::vector<BarStatus>& bars);

/// `time_limit`, for a job that has had `used` seconds of its allocation and has `left` more.
std::optional<Finding> find_time_limit(const std::vector<BarStatus>& bars, double used,
                                       double left);

}  // namespace rankbar::detail
