#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "eta/history.hpp"

namespace rankbar::detail {

/// How much a cost varies, as variances of its logarithm.
struct Scatter {
  double noise = 0;         // of the mean so far, from what is independent from item to item
  double run_variance = 0;  // from runs of cheap and dear items. Unbiased, so it may be negative.

  /// The wander that chance does not explain, when this is the mean over `ranks` ranks.
  double clear_run_variance(double ranks = 1) const;
  double total() const { return noise + std::max(0.0, run_variance); }
};

/// The logarithm of the cost to come over the mean so far, if it has risen by `rise` in that time.
/// `horizon` is the progress to come, as a multiple of the progress so far.
double follow_drift(double rise, double horizon);

/// What a history says of the cost to come. The mean of all of it is the best guess, unless it
/// holds a change of speed or a drift that stands out from the way that it usually varies.
class CostModel {
 public:
  static constexpr std::size_t most_blocks = 32;

  CostModel() = default;
  /// The history must span some progress and some time, which came in `steps` increments.
  CostModel(const History& history, double steps);

  struct Prediction {
    double shift = 0;  // logarithm of the cost to come over the mean cost so far
    Scatter scatter;
    double trend = 0;  // the part of the rise of the log cost that `shift` leaves out
  };

  Prediction predict(double horizon) const;

 private:
  std::size_t size_ = 0;
  std::array<double, most_blocks> blocks_{};  // costs, relative to their mean
  Scatter scatter_;
  double change_ = 0;  // logarithm of the cost since the last change, over the mean
  double change_blocks_ = 1;
  double change_trust_ = 0;
  double drift_ = 0;  // rise of the log cost over the whole history
  double drift_trust_ = 0;
};

}  // namespace rankbar::detail
