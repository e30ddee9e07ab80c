#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "eta/history.hpp"

namespace rankbar::detail {

/// How much a cost varies, as variances of its logarithm.
struct Scatter {
  double noise = 0;         // of the mean so far, due to independent item costs
  double run_variance = 0;  // due to runs of cheap or costly items; unbiased, so may be negative

  /// `run_variance` minus its sampling error, when this Scatter is the mean over `ranks` ranks.
  double clear_run_variance(double ranks = 1) const;
  double total() const { return noise + std::max(0.0, run_variance); }
};

/// Returns log(future cost / mean cost so far), if the log cost has risen by `rise` so far.
/// `horizon` is the remaining progress, as a multiple of the progress so far.
double follow_drift(double rise, double horizon);

/// Predicts the future cost from a History. The prediction is the mean cost, unless there is a
/// change of speed or a drift that is much larger than the usual variation.
class CostModel {
 public:
  static constexpr std::size_t most_blocks = 32;

  CostModel() = default;
  /// The history must span some progress and some time, which came in `steps` increments.
  CostModel(const History& history, double steps);

  struct Prediction {
    double shift = 0;  // log(future cost / mean cost so far)
    Scatter scatter;
    double trend = 0;  // the part of the rise of the log cost that `shift` leaves out
  };

  Prediction predict(double horizon) const;

 private:
  std::size_t size_ = 0;
  std::array<double, most_blocks> blocks_{};  // costs, relative to their mean
  Scatter scatter_;
  double change_ = 0;  // log(cost since the last change / mean cost)
  double change_blocks_ = 1;
  double change_trust_ = 0;
  double drift_ = 0;  // rise of the log cost over the whole history
  double drift_trust_ = 0;
};

}  // namespace rankbar::detail
