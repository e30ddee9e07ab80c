#pragma once

#ifdef __x86_64__

#include <sys/types.h>
#include <sys/user.h>

#include <cstdint>

namespace rankbar::detail {

/// Stops a thread with ptrace, and lets it go on as if it had not been stopped. A stop ends the
/// system call that the thread is in, as a signal would, so that call is restarted or completed.
///
/// `stop` and `release` only make system calls. They must be called by a process that has no
/// children, and that is not the thread's own.
class TracedThread {
 public:
  /// Throws std::system_error if the thread has ended.
  explicit TracedThread(pid_t thread);

  /// Returns 0, or the errno that says why not. It has no timeout, since a tracer that gave up
  /// could not restart the call that it has interrupted.
  int stop();
  const user_regs_struct& registers() const { return registers_; }
  /// If the stop has cut a transfer short, this waits until the thread has done the rest.
  void release();

 private:
  /// Returns false if the thread has ended.
  bool wait_for_stop();
  /// The signal that the thread has stopped to take, or 0.
  int signal() const;
  std::uint64_t word_at(std::uint64_t address) const;

  void complete_transfer();
  /// As `complete_buffer`, for each buffer in an array of `iovec`.
  void complete_buffers(const user_regs_struct& call, std::uint64_t array, std::uint64_t count);
  /// Repeats `call` for the rest of a buffer of which `done` bytes are transferred, and adds to the
  /// result of the interrupted call. Returns false if an error or a signal leaves that short.
  bool complete_buffer(user_regs_struct call, std::uint64_t buffer, std::uint64_t size,
                       std::uint64_t done);
  /// Has the thread make a system call. Gives 0 if a signal that it does not ignore comes first.
  long result_of(user_regs_struct call);

  pid_t thread_;
  const std::uint64_t ignored_signals_;  // the lowest bit is signal 1
  user_regs_struct registers_{};         // with which the thread will go on
  int stop_status_ = 0;                  // of its latest stop, as waitid gives it
};

}  // namespace rankbar::detail

#endif
