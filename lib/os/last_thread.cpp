#include "os/last_thread.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string>

#include "os/processes.hpp"
#include "os/thread.hpp"

namespace rankbar::detail {
namespace {

// These flags hold a process id, so that they are unset in a forked child. Any thread uses them.
constinit std::atomic<pid_t> has_our_threads{0};
constinit std::atomic<pid_t> main_has_ended{0};
constinit std::atomic<pid_t> is_watched{0};

bool only_our_threads_are_left() {
  const std::vector<ThreadInfo> threads = threads_of(getpid());
  return !threads.empty() && std::ranges::all_of(threads, [](const ThreadInfo& thread) {
    return thread.ended || thread.name == main_thread_name || thread.name == worker_thread_name;
  });
}

// NOLINTNEXTLINE(misc-no-recursion): starting its thread leads back here, and stops at `is_watched`
void watch_threads() noexcept try {
  if (is_watched.exchange(getpid()) == getpid()) return;
  Thread().start(worker_thread_name, [] {
    // A thread may start another and end between two entries of one listing, so look twice.
    Wakeup no_wakeup;
    for (int looks = 0; looks < 2;) {
      looks = only_our_threads_are_left() ? looks + 1 : 0;
      if (looks == 0) no_wakeup.sleep(0.25);
    }
    // This thread now acts as the program's last thread, so it must receive signals.
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    std::exit(0);  // NOLINT(concurrency-mt-unsafe): what glibc does when the last thread ends
  });
} catch (const std::exception&) {
  is_watched = 0;
}

/// Installs a hook for the calling thread's end. It runs at pthread_exit, and not at exit().
bool hook_this_thread() noexcept {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void* /*value*/) {
      main_has_ended = getpid();
      if (has_our_threads == getpid()) watch_threads();
    });
    return made;
  }();
  return pthread_setspecific(key, &key) == 0;
}

/// Usually the main thread loads the library. If not, the loader's end serves as a trigger too.
[[maybe_unused]] const bool loader_is_hooked = hook_this_thread();

}  // namespace

void exit_with_programs_last_thread() noexcept {  // NOLINT(misc-no-recursion): see watch_threads
  has_our_threads = getpid();
  if (thread_id() == getpid()) hook_this_thread();  // in a forked child it may be another thread
  if (main_has_ended == getpid()) watch_threads();
}

}  // namespace rankbar::detail
