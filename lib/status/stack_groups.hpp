#pragma once

#include <span>
#include <vector>

#include "exchange/requests.hpp"
#include "rankbar/status.hpp"

namespace rankbar::detail {

/// Groups all ranks of a job by their stacks. `answers` has one for each rank that was asked, in
/// order of rank. Where there are too many groups, those of the `named` ranks are kept.
std::vector<StackGroup> group_stacks(std::span<const Answer> answers, int ranks,
                                     std::span<const int> named);

std::int64_t size_of(const StackGroup& group);

}  // namespace rankbar::detail
