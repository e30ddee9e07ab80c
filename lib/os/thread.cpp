#include "os/thread.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <ctime>
#include <memory>
#include <system_error>

#include "os/clock.hpp"
#include "os/last_thread.hpp"
#include "os/thread_state.hpp"

namespace rankbar::detail {
namespace {

timespec to_timespec(double seconds) {
  const double whole = std::floor(seconds);
  return {static_cast<time_t>(whole), static_cast<long>((seconds - whole) * 1e9)};
}

void* run_body(void* body) {
  const std::unique_ptr<std::function<void()>> owned(static_cast<std::function<void()>*>(body));
  (*owned)();
  return nullptr;
}

}  // namespace

pid_t thread_id() noexcept { return static_cast<pid_t>(syscall(SYS_gettid)); }

bool has_thread(pid_t id) noexcept { return syscall(SYS_tgkill, getpid(), id, 0) == 0; }

BlockedSignals::BlockedSignals() noexcept {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &mask_before_);
  sigpending(&pending_before_);
}

BlockedSignals::~BlockedSignals() {
  for (const int of_a_write : {SIGPIPE, SIGXFSZ}) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, of_a_write);
    const timespec at_once{};
    if (sigismember(&pending_before_, of_a_write) == 0) sigtimedwait(&one, nullptr, &at_once);
  }
  pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
}

Thread::~Thread() {
  if (handle_ && process_ == getpid()) pthread_detach(*handle_);
}

// NOLINTNEXTLINE(misc-no-recursion): see watch_threads in last_thread.cpp
void Thread::start(const char* name, std::function<void()> body) {
  auto owned = std::make_unique<std::function<void()>>(std::move(body));
  pthread_t handle{};
  const int error = [&] {
    // The new thread inherits both from the start.
    const ThreadStateGuard guard;
    const BlockedSignals blocked;
    return pthread_create(&handle, nullptr, run_body, owned.get());
  }();
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start a thread");
  std::ignore = owned.release();
  pthread_setname_np(handle, name);
  handle_ = handle;
  process_ = getpid();
  exit_with_programs_last_thread();
}

bool can_start_thread() noexcept try {
  Thread thread;
  thread.start(worker_thread_name, [] {});
  thread.join();
  return true;
} catch (const std::exception&) {
  return false;
}

bool Thread::join_within(double seconds) noexcept {
  const timespec deadline = to_timespec(unix_time() + std::max(seconds, 0.0));
  if (handle_ && pthread_timedjoin_np(*handle_, nullptr, &deadline) == 0) handle_.reset();
  return !handle_;
}

void Thread::join() noexcept {
  if (handle_ && pthread_join(*handle_, nullptr) == 0) handle_.reset();
}

void Wakeup::notify() noexcept {
  if (notified_.exchange(1) == 0) syscall(SYS_futex, &notified_, FUTEX_WAKE_PRIVATE, 1);
}

void Wakeup::sleep(double seconds) noexcept {
  if (seconds > 0) {
    const timespec timeout = to_timespec(std::min(seconds, 86400.0));
    syscall(SYS_futex, &notified_, FUTEX_WAIT_PRIVATE, 0, &timeout);
  }
  notified_.exchange(0);
}

}  // namespace rankbar::detail
