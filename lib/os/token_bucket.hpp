#pragma once

#include <algorithm>

namespace rankbar::detail {

/// A rate limiter: allows `burst` events at once, and after that one every `period` seconds.
class TokenBucket {
 public:
  TokenBucket(double burst, double period) : burst_(burst), period_(period) {}

  bool take_token(double now) {
    empty_until_ = std::max(empty_until_, now);
    if (empty_until_ - now > (burst_ - 1) * period_) return false;
    empty_until_ += period_;
    return true;
  }

 private:
  double burst_;
  double period_;
  double empty_until_ = 0;
};

}  // namespace rankbar::detail
