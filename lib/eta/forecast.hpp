#pragma once

// The ETA, in three steps. Each rank measures its own pace (Pace). Each then projects its own end,
// with the help of the figures that all ranks pooled in the last round. Whoever holds the merge
// concludes the job's end from it.

#include <optional>

#include "eta/futures.hpp"
#include "record/parts.hpp"

namespace rankbar::detail {

/// Completes a running rank's forecast. `pool` is the latest merge of the same pass, or empty. It
/// uses nothing but its arguments, so a reader of the ranks' records can do it in their place,
/// and do it again with a newer pool.
void project(PassRecord& own, const PassRecord& pool, int rank);

/// The time left of a running pass, where there is a basis for one.
std::optional<Eta> conclude(const PassRecord& merged);

/// The items of a running pass whose length was not given in full, where there is evidence.
std::optional<double> estimate_length(const PassRecord& merged);

}  // namespace rankbar::detail
