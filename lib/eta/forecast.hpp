#pragma once

// The ETA takes three steps. Each rank measures its own speed (Pace). Each then estimates its own
// end, helped by the merged record of the last round (`project`). Any process that has the new
// merged record derives the job's end from it (`conclude`).

#include <optional>

#include "eta/futures.hpp"
#include "record/parts.hpp"

namespace rankbar::detail {

/// Completes a running rank's forecast. `pool` is the latest merge of the same pass, or empty. The
/// function is pure, so a reader of the ranks' records can call it on their behalf, and call it
/// again with a newer pool.
void project(PassRecord& own, const PassRecord& pool, int rank);

/// The time left of a running pass, if it can be estimated.
std::optional<Eta> job_eta(const PassRecord& merged);

/// The number of items in a running pass that lacks some rank's total, if it can be estimated.
std::optional<double> estimate_length(const PassRecord& merged);

}  // namespace rankbar::detail
