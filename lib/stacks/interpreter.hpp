#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "os/clock.hpp"
#include "os/thread.hpp"
#include "rankbar/status.hpp"
#include "record/sample.hpp"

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
  /// Its `checks` and `waited` are added to those that have not been taken yet.
  void give_waits(std::optional<WaitSample> waits);
  /// A line for sys.stderr, if one waits. `end_line` must follow.
  std::optional<std::string> take_line();
  void end_line(bool is_written);

  // For rankbar's other threads.
  bool is_running() const { return is_running_; }
  /// Nothing if the Python thread does not run within a second or two. One thread at a time.
  std::optional<std::vector<StackFrame>> ask_for_frames();
  /// Returns false if the caller has to write it, as when the Python thread does not get its turn.
  bool ask_to_write(const std::string& line);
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
  std::mutex writing_;  // held across `ask_to_write`
  Wakeup line_ended_;
  std::optional<std::string> line_;  // until the Python thread takes it
  std::optional<bool> line_is_written_;
  bool has_missed_a_line_ = false;  // and the Python thread has not run since
};

}  // namespace rankbar::detail
