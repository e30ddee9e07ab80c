#pragma once

#include <array>
#include <cstddef>
#include <span>

namespace rankbar::detail {

/// When a rising amount reached which value, thinned evenly so that memory stays constant. Its
/// resolution is a share of the progress so far, the same after a minute and after a week.
class History {
 public:
  struct Mark {
    double amount = 0;
    double time = 0;
  };

  /// Amounts must rise. Returns whether there is enough news to look at the history again.
  bool add(Mark mark);

  /// Makes everything after `amount` happen `time` later.
  void insert_time(double amount, double time);

  /// Cuts the progress into nearly equal blocks, and gives the time of a unit in each.
  void cut(std::span<double> costs) const;

  double amount() const { return last_.amount - marks_[0].amount; }
  double time() const { return last_.time - marks_[0].time; }

 private:
  std::array<Mark, 128> marks_{};
  std::size_t size_ = 0;
  Mark last_;
};

}  // namespace rankbar::detail
