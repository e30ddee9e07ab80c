#pragma once

#include <algorithm>

namespace rankbar::detail {

/// Lets a burst through, and after that one every `period` seconds.
class Allowance {
 public:
  Allowance(double burst, double period) : burst_(burst), period_(period) {}

  bool spend(double now) {
    paid_until_ = std::max(paid_until_, now);
    if (paid_until_ - now > (burst_ - 1) * period_) return false;
    paid_until_ += period_;
    return true;
  }

 private:
  double burst_;
  double period_;
  double paid_until_ = 0;
};

}  // namespace rankbar::detail
