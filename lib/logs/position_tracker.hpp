#pragma once

#include <cstdint>
#include <optional>

#include "logs/progress.hpp"

namespace rankbar::cli {

/// Follows the positions of a program through retried steps, stray numbers and ranks that lag.
class PositionTracker {
 public:
  /// With `may_start_again`, a return to the first position starts a new pass.
  PositionTracker(bool is_time, bool may_start_again) : may_start_again_(may_start_again) {
    progress_.is_time = is_time;
  }

  /// `source` tells outputs and ranks apart, of which one may lag behind another. Returns whether
  /// the position has changed, or has been repeated as a step.
  bool move_to(double position, int source);
  void start_pass(double position, int source);
  void count_line() { ++progress_.lines; }

  /// It has only the fields that follow from the positions alone.
  const Progress& progress() const { return progress_; }
  int source() const { return source_; }

 private:
  /// Positions below the highest, each above the one before.
  struct LowerRun {
    double first = 0;
    double last = 0;
    int length = 0;
  };

  bool move_back_to(double position);

  bool may_start_again_;
  Progress progress_;
  LowerRun lower_;
  int source_ = 0;  // of the position
};

}  // namespace rankbar::cli
