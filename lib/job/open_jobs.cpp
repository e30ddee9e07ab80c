#include "job/open_jobs.hpp"

#include <pthread.h>

#include <cstdlib>
#include <mutex>

#include "job/engine.hpp"

namespace rankbar::detail::open_jobs {
namespace {

struct List {
  std::mutex mutex;
  std::vector<std::shared_ptr<Engine>> engines;
};

void leave_all();

List& list() {
  // Never destroyed: MPI_Finalize may be called from a static destructor.
  static List* const made = [] {
    std::atexit(leave_all);
    // A child may start jobs of its own, so it must not inherit the mutex locked.
    const auto unlock = [] { list().mutex.unlock(); };
    auto* created = new List;
    pthread_atfork([] { list().mutex.lock(); }, unlock, unlock);
    return created;
  }();
  return *made;
}

void leave_all() {
  const std::unique_lock lock(list().mutex, std::try_to_lock);
  if (!lock) return;
  for (const auto& engine : list().engines) {
    if (!engine->in_forked_child()) engine->leave();
  }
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
