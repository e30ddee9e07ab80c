#pragma once

#include <filesystem>
#include <vector>

#include "rankbar/status.hpp"

namespace rankbar::detail {

/// One Job of one launch, as it stands now.
struct Run {
  Status status;
  double written_at = 0;              // by the file system's clock
  std::filesystem::path folder = {};  // in the shared directory; empty for a status file
  /// From the run's start until its time limit has stopped it, or would.
  std::optional<double> usable_time = std::nullopt;
};

/// One task's runs, or those of a job that is no array.
Status side_by_side(std::vector<Run> runs);

/// One Status for all that has run under a job id, of which there must be something. A later step,
/// attempt or run takes the place of an earlier one, so nothing counts twice.
Status overview_of(std::vector<Run> runs);

}  // namespace rankbar::detail
