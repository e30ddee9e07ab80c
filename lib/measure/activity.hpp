#pragma once

#include <optional>
#include <span>

#include "record/parts.hpp"
#include "record/sample.hpp"

namespace rankbar::detail {

/// Tracks whether a rank is making progress on any of its bars, and sets its stall timeout.
class Activity {
 public:
  explicit Activity(std::optional<double> stall_after) : stall_after_(stall_after) {}

  /// `moved` are the bars of the sample that have opened, counted or ended since the last.
  void observe(const RankSample& sample, std::span<const BarSample* const> moved);

  JobRecord share(int rank) const;

  /// The rank has a running bar, and has not just reached the end of one.
  bool busy() const { return running_ && !waiting_; }
  /// The rank is busy, past its first step, and not in a pause.
  bool is_stepping() const;
  double usual_gap() const { return usual_gap_; }
  double longest_gap() const { return longest_; }

 private:
  void note_computing(const RankSample& sample);
  void learn(double gap);
  double timeout() const;

  std::optional<double> stall_after_;
  double now_ = 0;
  double moved_at_ = 0;
  bool running_ = false;
  bool waiting_ = false;
  bool first_step_ = false;
  bool works_alone_ = false;  // it can stall while other ranks advance
  bool expected_ = false;     // its own work shows that it should be advancing

  bool is_observed_ = false;  // all its running bars are
  double cpu_seconds_ = 0;
  double cpu_read_at_ = 0;
  double computed_at_ = 0;

  double usual_gap_ = 0;
  double gaps_ = 0;           // number of gaps since the last first step
  double first_gap_ = 0;      // how long that step took
  double longest_ = 0;        // longest pause that has ended
  double longest_ended_ = 0;  // when it ended
  double recurring_ = 0;      // longest pause seen twice
};

}  // namespace rankbar::detail
