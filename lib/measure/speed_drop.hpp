#pragma once

#include <optional>
#include <vector>

#include "eta/history.hpp"

namespace rankbar::detail {

/// Finds the point after which progress has been steady and many times slower than before. The
/// earlier part is taken to be a resume that skipped finished work, so it does not count as speed.
class SpeedDrop {
 public:
  using Mark = History::Mark;

  explicit SpeedDrop(Mark start = {}) : start_(start), last_(start) {}

  /// Call for each increment. Once a drop is confirmed, returns the marks from the drop onward.
  std::vector<Mark> observe(Mark mark);
  /// Whether the latest increments have been much slower than those before, steady or not.
  bool is_slower() const { return fast_.has_value(); }
  /// Whether the fast stretch was a single increment.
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
  std::vector<Mark> slow_;       // the latest slow increments of about equal cost
  double increments_ = 0;
  double fast_increments_ = 0;
  double least_cost_ = 0;
  double most_cost_ = 0;
};

}  // namespace rankbar::detail
