#pragma once

#include "measure/speed_drop.hpp"

namespace rankbar::detail {

/// The recent rate of a rising amount, for display. It is measured from one increment to another,
/// so neither a slow first step nor the time between two long steps distorts it.
class RateMeter {
 public:
  explicit RateMeter(double start = 0)
      : last_{start, 0, 0}, older_(last_), newer_(last_), drop_({0, start}) {}

  void observe(double time, double amount);

  /// Falls once the next increment is overdue.
  double rate(double now) const;

 private:
  struct Mark {
    double time;
    double amount;
    double increments;
  };

  Mark last_;
  // The window starts at `older_`, which is replaced by `newer_` once that is a full window old.
  Mark older_;
  Mark newer_;
  SpeedDrop drop_;
};

}  // namespace rankbar::detail
