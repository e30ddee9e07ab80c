#pragma once

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <optional>

namespace rankbar::detail {

// The names that rankbar's threads have in /proc.
inline constexpr const char* main_thread_name = "rankbar";
inline constexpr const char* worker_thread_name = "rankbar-io";

/// Linux's id of the calling thread. glibc has `gettid` only from 2.30 on.
pid_t thread_id() noexcept;
/// Whether this process has a thread with that id.
bool has_thread(pid_t id) noexcept;

/// For a scope, blocks all signals except SIGSEGV, SIGBUS, SIGFPE and SIGILL.
class BlockedSignals {
 public:
  BlockedSignals() noexcept;
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  /// Discards a SIGPIPE or SIGXFSZ that was raised in the scope.
  ~BlockedSignals();

 private:
  sigset_t mask_before_{};
  sigset_t pending_before_{};
};

/// A thread that takes none of the application's signals. Its own writes to a closed pipe or past
/// a file size limit fail with an error instead of ending the process.
class Thread {
 public:
  Thread() = default;
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  /// Detaches a thread that is still running, so `body` must own what it uses.
  ~Thread();

  /// Throws std::system_error if the thread cannot be created. `body` must not throw.
  void start(const char* name, std::function<void()> body);
  bool started() const { return handle_.has_value(); }

  /// Returns whether the thread has been joined, or was never started.
  bool join_within(double seconds) noexcept;
  void join() noexcept;

 private:
  std::optional<pthread_t> handle_;
  pid_t process_ = 0;  // a forked child has the handle, but not the thread
};

/// Whether the process may have one more thread. A limit such as `ulimit -u` can forbid it.
bool can_start_thread() noexcept;

/// Wakes one sleeper. It has no lock, so an exit hook can use it whatever it interrupted.
class Wakeup {
 public:
  void notify() noexcept;
  /// Returns at once if there was a `notify` since the last return. May return early.
  void sleep(double seconds) noexcept;

 private:
  std::atomic<int> notified_{0};  // set by any thread, cleared by the sleeper
};

}  // namespace rankbar::detail
