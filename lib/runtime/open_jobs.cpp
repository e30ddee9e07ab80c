#include "runtime/open_jobs.hpp"

#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "runtime/engine.hpp"

namespace rankbar::detail::open_jobs {
namespace {

struct List {
  std::mutex mutex;
  std::vector<std::shared_ptr<Engine>> engines;
};

/// Set by the exiting thread, for its own later use. Negative until then.
constinit std::atomic<int> exit_code{-1};

void begin_exit(int code, void* /*unused*/);

List& list() {
  // Never destroyed: MPI_Finalize may be called from a static destructor.
  static List* const made = [] {
    on_exit(begin_exit, nullptr);
    // A child may start jobs of its own, so it must not inherit the mutex locked.
    const auto unlock = [] { list().mutex.unlock(); };
    pthread_atfork([] { list().mutex.lock(); }, unlock, unlock);
    return new List;
  }();
  return *made;
}

void end_all(Ending::Cause cause) {
  const std::unique_lock lock(list().mutex, std::try_to_lock);
  if (lock) Engine::end(list().engines, {cause, exit_code});
}

/// Runs before MPI's own exit hooks, which are older.
void begin_exit(int code, void* /*unused*/) {
  exit_code = code & 0xFF;
  end_all(Ending::Cause::exit_begins);
}

/// Runs after the application's exit hooks and static destructors, which may yet close a Job.
[[gnu::destructor]] void finish_exit() {
  if (exit_code >= 0) end_all(Ending::Cause::exit);
}

}  // namespace

void add(std::shared_ptr<Engine> engine) {
  const std::lock_guard lock(list().mutex);
  list().engines.push_back(std::move(engine));
}

void remove(const Engine& engine) {
  const std::lock_guard lock(list().mutex);
  std::erase_if(list().engines, [&](const auto& open) { return open.get() == &engine; });
}

std::vector<std::shared_ptr<Engine>> all() {
  const std::lock_guard lock(list().mutex);
  return list().engines;
}

}  // namespace rankbar::detail::open_jobs
