#pragma once

#include <algorithm>
#include <functional>

#include "os/clock.hpp"

namespace rankbar::detail {

/// Virtual time, for tests that run on one thread. A sleep returns at once, with the time moved on.
class FakeClock : public Clock {
 public:
  double now() const override { return time; }
  void sleep(Wakeup& /*wakeup*/, double seconds) override {
    time += std::clamp(seconds, 0.001, 1.0);
    if (during_sleep) during_sleep();
  }

  double time = 0;
  /// What the rest of the job does while one rank sleeps.
  std::function<void()> during_sleep;
};

}  // namespace rankbar::detail
