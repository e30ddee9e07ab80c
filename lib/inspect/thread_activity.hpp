#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>

namespace rankbar::detail {

/// What a thread does that Linux shows as running.
enum class ThreadActivity : std::uint8_t {
  /// It has just run its own code, and has done so for a while without a read, a write or a sleep.
  computing,
  /// It gives up its core again and again, as a waiting rank does on a host with too few cores. It
  /// gets so little time that no clock tick counts it, and spends most of that in the kernel.
  yielding,
  /// It reads, writes or sleeps, is in a long system call, or has not been seen for long enough.
  other,
};

/// Tells a thread's activity from how its counters in /proc change from one check to the next.
class ThreadActivityMonitor {
 public:
  /// `folder` is such as /proc/12/task/13.
  explicit ThreadActivityMonitor(std::filesystem::path folder) : folder_(std::move(folder)) {}

  ThreadActivity check();

 private:
  struct Counters {
    std::string sleeps_and_io;
    double user_ticks = 0;
    double nanoseconds_on_a_core = 0;
    double nanoseconds_waiting_for_a_core = 0;
    double time_slices = 0;
  };
  Counters read_counters() const;
  /// Nothing if too little has happened between the two to tell.
  static std::optional<bool> yields_between(const Counters& first, const Counters& last);

  const std::filesystem::path folder_;
  Counters at_last_check_;
  Counters at_last_sleep_or_io_;
  bool yields_ = false;
  Counters when_yields_was_set_;
};

}  // namespace rankbar::detail
