#pragma once

// The maximum of many noisy estimates is biased upward. So each rank's estimate is first shrunk
// toward the mean over the ranks, to the extent that noise explains their differences.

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

/// An estimate of a logarithm, with the variances of its error.
struct LogEstimate {
  double value = 0;
  double own_variance = 0;     // of the error that is this rank's alone
  double common_variance = 0;  // of the error that all ranks share
};

/// Shrinks a rank's value toward the pool's mean. `chance` is the variance between ranks that is
/// only noise, and `steps` the number of observations behind the value. A rank with no value gets
/// the pool's mean.
std::optional<LogEstimate> shrink(const Moments& own, const Moments& pool, double chance,
                                  double steps);

}  // namespace rankbar::detail
