#pragma once

#include <array>
#include <cstddef>
#include <span>

namespace rankbar::detail {

/// The times at which a rising amount reached its values, thinned evenly to use constant memory.
/// The resolution is a fixed fraction of the progress so far, after a minute or after a week.
class History {
 public:
  struct Mark {
    double amount = 0;
    double time = 0;
  };

  /// Amounts must rise. Returns whether the mark was far enough from the last one to be stored.
  bool add(Mark mark);

  /// Makes everything after `amount` happen `time` later.
  void insert_time(double amount, double time);

  /// Cuts the progress into nearly equal blocks, and writes the time per unit of each to `costs`.
  void cut(std::span<double> costs) const;

  /// The progress in the first `time` of it.
  double amount_by(double time) const;

  double amount() const { return last_.amount - marks_[0].amount; }
  double time() const { return last_.time - marks_[0].time; }

 private:
  std::array<Mark, 128> marks_{};
  std::size_t size_ = 0;
  Mark last_;
};

}  // namespace rankbar::detail
