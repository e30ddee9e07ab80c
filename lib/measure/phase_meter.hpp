#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "measure/activity.hpp"
#include "record/parts.hpp"
#include "record/sample.hpp"

namespace rankbar::detail {

/// The share of its recent time that a rank spends in each phase, by sampling.
class PhaseMeter {
 public:
  /// The time that there should be between samples. A job that has run for longer can wait longer
  /// for a verdict, and each sample costs it a wake-up.
  static double spacing(double time);

  /// Samples count only while the rank is in its stride, so that one hiccup weighs little.
  void observe(const RankSample& sample, const Activity& activity);

  /// How many samples the shares rest on, once they span enough steps to mean something.
  std::optional<double> samples() const;

  /// `job` is this rank's share of the same moment.
  std::vector<std::pair<Key, PhaseRecord>> shares(const JobRecord& job, int rank) const;

 private:
  std::vector<Key> keys_;
  std::vector<double> seconds_;  // by phase, fading
  std::size_t present_ = 0;
  double time_ = 0;
  double all_seconds_ = 0;
  double samples_ = 0;
  double steps_ = 0;
};

}  // namespace rankbar::detail
