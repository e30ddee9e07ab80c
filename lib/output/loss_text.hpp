#pragma once

// Says what a job has lost, in its last lines and in its report.

#include <string>

#include "rankbar/status.hpp"

namespace rankbar::detail {

/// "3.2 core-hours", or core-minutes or core-seconds for less.
std::string core_time_text(double core_seconds);

/// "waiting for other ranks", for a key of TimeUse::losses.
std::string loss_name(const std::string& kind);

/// "3.2 core-hours (41% of the job); of that, 90% waiting for rank 3 (n042)". `core_seconds` are
/// the whole job's.
std::string loss_text(const Loss& loss, double core_seconds);

/// Empty unless the job has lost a tenth of its time in one way.
std::string largest_loss_text(const Status& status);

}  // namespace rankbar::detail
