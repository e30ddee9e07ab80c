#pragma once

#include <optional>
#include <rankbar/status.hpp>
#include <string>

#include "outside/timeline.hpp"

namespace rankbar::cli {

/// Of the latest run in a log, with the earlier ones as steps. The ETA may draw on a sibling.
Status status_of_log(const LogFile& log, const Surroundings& around,
                     const LogFile* sibling = nullptr);

/// What `latest` would have been earlier, as far as the log's clock shows.
std::vector<Status> history_of_log(const LogFile& log, const Status& latest);

}  // namespace rankbar::cli
