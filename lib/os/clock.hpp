#pragma once

#include <chrono>
#include <mutex>
#include <utility>

#include "os/thread.hpp"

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

/// A Stopwatch that can also be slept on, and that knows for how long the process was suspended.
/// Tests override it with virtual time. Any thread may call it.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual double now() const { return stopwatch_.seconds(); }
  virtual void sleep(Wakeup& wakeup, double seconds) { wakeup.sleep(seconds); }

  /// From now on some thread calls `suspended` twice a second, so a long gap is a suspension.
  void watch_for_suspensions() {
    const std::lock_guard lock(mutex_);
    read_at_ = now();
  }

  /// The seconds so far in which the process did not run, as under SIGSTOP or `scontrol suspend`.
  double suspended() const {
    constexpr double shortest_suspension = 1.4;
    constexpr double usual_gap = 0.2;
    const std::lock_guard lock(mutex_);
    if (read_at_ == never) return suspended_;
    const double time = now();
    const double gap = time - std::exchange(read_at_, time);
    return suspended_ += gap > shortest_suspension ? gap - usual_gap : 0;
  }

  /// As `now`, but it stands still while the process is suspended.
  double running_time() const {
    const double skipped = suspended();
    return now() - skipped;
  }

 private:
  Stopwatch stopwatch_;
  mutable std::mutex mutex_;
  mutable double read_at_ = never;
  mutable double suspended_ = 0;
};

inline double unix_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace rankbar::detail
