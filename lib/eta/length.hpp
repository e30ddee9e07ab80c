#pragma once

// Estimates how much work a rank has left, also when it was given no total.

#include <optional>

#include "record/parts.hpp"

namespace rankbar::detail {

/// How far one pass is expected to differ from the one before, in length and in time.
inline constexpr double pass_to_pass = 0.1;

/// The items left, if the previous pass had `before`. Past that length, the excess so far is
/// expected once more. Returns nothing once the count is 20% past it.
std::optional<double> left_by_previous_pass(double before, double count);

struct Remainder {
  double amount = 0;
  bool in_source = false;  // or else in items
  double own_variance = 0;
  double common_variance = 0;
  std::optional<double> length;  // the rank's items, those counted included
};

/// The remaining work of a running rank in a shard or lockstep pass, if it can be estimated.
std::optional<Remainder> remainder_of(const PassRecord& own, const PassRecord& pool);

/// The items left on a rank that measures by source, and the probability that the figure applies.
struct ItemsLeft {
  Remainder left;
  double chance = 1;
};

/// Uses the rank's total, or else assumes that all shards hold equally many items.
std::optional<ItemsLeft> items_beside_source(const PassRecord& own, const PassRecord& pool);

/// The estimated number of items in a queue with no total.
std::optional<double> queue_length(const PassRecord& merged);

}  // namespace rankbar::detail
