#pragma once

#include <span>
#include <vector>

#include "alerts/rank_row.hpp"
#include "rankbar/status.hpp"

namespace rankbar::detail {

/// Groups all ranks of a job by their stacks. Where there are too many groups, those of the `named`
/// ranks are kept.
std::vector<StackGroup> group_stacks(std::span<const RankState> ranks, std::span<const int> named);

std::int64_t size_of(const StackGroup& group);

}  // namespace rankbar::detail
