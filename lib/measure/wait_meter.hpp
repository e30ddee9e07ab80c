#pragma once

#include <array>
#include <optional>

#include "record/sample.hpp"
#include "record/usage_record.hpp"
#include "record/wait_record.hpp"

namespace rankbar::detail {

/// Works out how a rank waits for the others, from samples that are taken at random times.
class WaitMeter {
 public:
  /// `stall_after` is the user's stall timeout, if there is one.
  explicit WaitMeter(std::optional<double> stall_after) : stall_after_(stall_after) {}

  /// `now` leaves out the time in which the process was suspended.
  void observe(double now, const std::optional<WaitSample>& sample);
  WaitRecord share(int rank) const;
  const std::optional<WaitSample>& last_sample() const { return last_; }
  const UsageRecord::Reals& totals() const { return totals_; }

 private:
  /// Gaps between completed communications, and the checks that fell into them.
  struct Gaps {
    double count = 0;
    double checks = 0;
    double waited = 0;
  };

  void end_gap();
  Gaps regular_gaps() const;

  std::optional<double> stall_after_;
  std::optional<WaitSample> last_;
  double sampled_at_ = 0;
  Gaps present_;
  std::array<Gaps, 16> by_length_{};  // entry n has the gaps of about 2^n checks; they decay
  double checks_ = 0;
  double recent_share_ = 0;
  double active_samples_ = 0;  // in which a communication had completed since the one before
  double quiet_ = 0;
  double in_call_for_ = 0;
  double longest_quiet_ = 0;  // that has ended
  double since_poll_ = 1e9;
  UsageRecord::Reals totals_;
};

}  // namespace rankbar::detail
