#pragma once

// What passes between a Status and the profile of an earlier run.

#include "profiles/profile_follower.hpp"
#include "rankbar/status.hpp"
#include "record/parts.hpp"

namespace rankbar::detail {

/// `bar` is the summary of `pass`.
BarProgress progress_in(const BarStatus& bar, const PassRecord& pass);

/// Sets the job's ETA, and blends the bars' own estimates with those of the earlier run.
void apply_expectation(const Expectation& expected, Status& status);

}  // namespace rankbar::detail
