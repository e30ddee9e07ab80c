#pragma once

// What one rank can learn from the others. The largest of many noisy estimates is too large, so
// each is first drawn toward the mean, as far as the ranks' differences look like chance.

#include <optional>

#include "record/forecast_record.hpp"

namespace rankbar::detail {

/// The mean and the variance of a figure over some ranks.
struct RankDistribution {
  double ranks = 0;
  double mean = 0;
  double variance = 0;

  static RankDistribution of(const Moments& moments);
  /// The same without one rank's share.
  static RankDistribution without(const Moments& own, const Moments& all);
};

/// A logarithm, and how well it is known.
struct LogEstimate {
  double value = 0;
  double own_variance = 0;     // of the error that is this rank's alone
  double common_variance = 0;  // of the error that all ranks share
};

/// A rank's figure in the light of the pool's. `chance` is the variance between ranks that implies
/// nothing about their future, and `steps` how many observations the figure rests on. A rank with
/// no figure gets the pool's.
std::optional<LogEstimate> shrink(const Moments& own, const Moments& pool, double chance,
                                  double steps);

}  // namespace rankbar::detail
