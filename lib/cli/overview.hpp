#pragma once

#include <vector>

#include "cli/runs.hpp"

namespace rankbar::cli {

/// One task's runs, or those of a job that is no array.
Status side_by_side(std::vector<Run> runs);

/// One Status for all that has run under a job id, of which there must be something. A later step,
/// attempt or run takes the place of an earlier one, so nothing counts twice.
Status overview_of(std::vector<Run> runs);

}  // namespace rankbar::cli
