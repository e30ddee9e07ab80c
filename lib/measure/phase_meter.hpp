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
  /// The target time between samples. It grows with the job's age, since each sample costs a
  /// wake-up and a long job can wait longer for a result.
  static double spacing(double time);

  /// Samples count only while the rank is stepping regularly, so that one pause has little weight.
  void observe(const RankSample& sample, const Activity& activity);

  /// The number of samples behind the shares, once they span enough steps to be meaningful.
  std::optional<double> samples() const;

  /// `job` is this rank's JobRecord at the same moment.
  std::vector<std::pair<Key, PhaseRecord>> shares(const JobRecord& job, int rank) const;

 private:
  std::vector<Key> keys_;
  std::vector<double> seconds_;  // by phase; decays exponentially
  std::vector<double> totals_;   // by phase; pauses included
  std::size_t present_ = 0;
  double time_ = 0;
  double all_seconds_ = 0;
  double samples_ = 0;
  double steps_ = 0;
};

}  // namespace rankbar::detail
