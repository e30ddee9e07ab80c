#pragma once

#include <optional>
#include <vector>

#include "status/overview.hpp"

namespace rankbar::detail {

/// The attempts at the latest piece of work among the runs of one job name or array task. That work
/// begins after the last attempt that completed its own.
std::optional<Attempts> attempts_of(const std::vector<Run>& runs);

/// When the first of those attempts began, by the clock of `Run::written_at`.
double start_of_attempts(const std::vector<Run>& runs);

/// Whether two runs belong to one attempt: to one allocation or, outside SLURM, to one script.
bool in_one_script(const Status& one, const Status& other);

}  // namespace rankbar::detail
