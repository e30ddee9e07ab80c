#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "rankbar/status.hpp"
#include "record/sample.hpp"
#include "system/clock.hpp"
#include "system/thread.hpp"

namespace rankbar::detail {

/// Passes on what only Python can see. A Python thread of rankbar's leaves it here, so that
/// rankbar's other threads never need the interpreter's lock.
class Interpreter {
 public:
  // For the Python thread.
  void set_running(bool running);
  /// Returns early when frames are wanted, or the thread is to end.
  void sleep(double seconds) { work_.sleep(seconds); }
  bool wants_frames() const { return wants_frames_; }
  void give_frames(std::vector<StackFrame> frames);
  /// Its `looks` and `waited` are added to those that have not been taken yet.
  void give_waits(std::optional<WaitSample> waits);

  // For rankbar's other threads.
  bool is_running() const { return is_running_; }
  /// Nothing if the Python thread does not run within a second or two. One thread at a time.
  std::optional<std::vector<StackFrame>> ask_for_frames();
  /// Nothing unless the program has a torch process group.
  std::optional<WaitSample> take_waits();

 private:
  std::atomic<bool> is_running_{false};
  std::atomic<bool> wants_frames_{false};
  Wakeup work_;
  Wakeup frames_given_;
  std::mutex mutex_;
  std::vector<StackFrame> frames_;
  std::optional<WaitSample> waits_;
  Stopwatch since_waits_;
};

}  // namespace rankbar::detail
