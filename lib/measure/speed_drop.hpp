#pragma once

#include <optional>
#include <vector>

#include "eta/history.hpp"

namespace rankbar::detail {

/// Finds the point after which progress has been many times slower than before, and steady. What
/// came before it then says nothing of the speed: a resume was skipping the work that it had done
/// already.
class SpeedDrop {
 public:
  using Mark = History::Mark;

  explicit SpeedDrop(Mark start = {}) : start_(start), last_(start) {}

  /// Takes each increment. Once a drop is plain, it returns the marks from that point on.
  std::vector<Mark> observe(Mark mark);
  /// Whether the latest increments have been much slower than those before, steady or not.
  bool is_slower() const { return fast_.has_value(); }
  /// Whether all that was fast came in one increment.
  bool was_one_jump() const { return fast_increments_ == 1; }

 private:
  struct Stretch {
    double time = 0;
    double cost = 0;  // time of a unit
  };

  Stretch stretch_so_far() const;

  Mark start_;
  std::optional<Mark> first_;
  Mark last_;
  std::optional<Stretch> fast_;  // set while every increment since has been much slower
  std::vector<Mark> slow_;       // the latest of those that cost about the same
  double increments_ = 0;
  double fast_increments_ = 0;
  double least_cost_ = 0;
  double most_cost_ = 0;
};

}  // namespace rankbar::detail
