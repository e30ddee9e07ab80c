#pragma once

// What passes between a Status and the profile of an earlier run.

#include "profiles/profile_follower.hpp"
#include "rankbar/status.hpp"
#include "record/convergence.hpp"
#include "record/parts.hpp"

namespace rankbar::detail {

/// `bar` is the summary of `pass`.
BarProgress progress_in(const BarStatus& bar, const PassRecord& pass,
                        const Convergence& convergence = {});

/// Moves the bar's own ETA toward the time that the earlier run had left, as far as that run fits.
void blend_eta(const Expectation& expected, double left, BarStatus& bar);

/// Sets the job's ETA, and blends the bars' own estimates with those of the earlier run.
void apply_expectation(const Expectation& expected, Status& status);

}  // namespace rankbar::detail
