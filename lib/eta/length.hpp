#pragma once

// How long a rank's share is, when it was given no total.

#include <optional>

#include "record/parts.hpp"

namespace rankbar::detail {

/// How far one pass is expected to differ from the one before, in length and in time.
inline constexpr double pass_to_pass = 0.1;

/// The items left of a pass whose last had `before`. Once past that it is taken to go as far again,
/// until it is clearly another kind of pass.
std::optional<double> left_by_precedent(double before, double count);

struct Remainder {
  double amount = 0;
  bool in_source = false;  // or else in items
  double own_variance = 0;
  double common_variance = 0;
  std::optional<double> length;  // the rank's items, those counted included
};

/// What a running rank of a shard or lockstep pass has still to do, where there is evidence.
std::optional<Remainder> remainder_of(const PassRecord& own, const PassRecord& pool);

/// The items that a rank has left, though it reckons in source, and the chance that this is so.
struct ItemsLeft {
  Remainder left;
  double chance = 1;
};

/// By its total, or else on the view that the shards were cut to hold equally many items.
std::optional<ItemsLeft> items_beside_source(const PassRecord& own, const PassRecord& pool);

/// The items of a queue with no total.
std::optional<double> queue_length(const PassRecord& merged);

}  // namespace rankbar::detail
