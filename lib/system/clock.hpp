#pragma once

#include <chrono>

#include "system/thread.hpp"

namespace rankbar::detail {

/// A time that does not come.
inline constexpr double never = 1e300;

/// Seconds since it was made. Setting the system's clock does not affect it.
class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// A Stopwatch that can also be slept on. Tests override it with virtual time.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual double now() const { return stopwatch_.seconds(); }
  virtual void sleep(Wakeup& wakeup, double seconds) { wakeup.sleep(seconds); }

 private:
  Stopwatch stopwatch_;
};

/// The same for all processes of a host.
inline double monotonic_time() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline double unix_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace rankbar::detail
