#include "os/worker.hpp"

#include <atomic>
#include <deque>
#include <mutex>
#include <system_error>

#include "os/clock.hpp"
#include "os/process.hpp"
#include "os/thread.hpp"

namespace rankbar::detail {

struct Worker::Queue {
  struct Task {
    std::function<void()> run;
    bool replaceable = false;
  };

  void serve() {
    for (;;) {
      Task task;
      {
        const std::lock_guard lock(mutex);
        if (tasks.empty()) {
          idle = true;
          if (abandoned) return;
        } else {
          task = std::move(tasks.front());
          tasks.pop_front();
          busy_since = clock.seconds();
        }
      }
      if (task.run) {
        task.run();
      } else {
        drained.notify();
        posted.sleep(3600);
      }
    }
  }

  /// The caller holds the mutex.
  bool ensure_thread(const std::shared_ptr<Queue>& self) try {
    if (!thread.started()) thread.start(worker_thread_name, [self] { self->serve(); });
    return true;
  } catch (const std::system_error&) {
    return false;
  }

  const Stopwatch clock{};
  const ForkDetector fork_detector;
  std::recursive_mutex mutex;  // a task that runs in `push` may post another
  std::deque<Task> tasks;
  Runs runs = Runs::on_a_thread;
  Thread thread;
  bool abandoned = false;
  Wakeup posted;
  Wakeup drained;
  // Written under the mutex. `drain` reads them without it, as an exit hook may not take a lock.
  std::atomic<bool> idle{true};
  std::atomic<double> busy_since{0};
};

Worker::Worker(Runs runs) : queue_(std::make_shared<Queue>()) { queue_->runs = runs; }

Worker::~Worker() {
  if (queue_->fork_detector.in_forked_child()) return;
  {
    const std::lock_guard lock(queue_->mutex);
    queue_->abandoned = true;
  }
  queue_->posted.notify();
}

bool Worker::post(std::function<void()> task) noexcept { return push(std::move(task), false); }
void Worker::post_latest(std::function<void()> task) noexcept { push(std::move(task), true); }

bool Worker::push(std::function<void()> task, bool replaceable) noexcept try {
  constexpr std::size_t longest_queue = 256;
  Queue& queue = *queue_;
  {
    const std::lock_guard lock(queue.mutex);
    if (replaceable) std::erase_if(queue.tasks, [](auto& old) { return old.replaceable; });
    if (!replaceable && queue.tasks.size() >= longest_queue) return false;
    if (queue.runs == Runs::in_caller || !queue.ensure_thread(queue_)) {
      if (queue.runs == Runs::only_on_a_thread) return false;
      const BlockedSignals blocked;
      task();
      return true;
    }
    queue.tasks.push_back({std::move(task), replaceable});
    if (queue.idle) queue.busy_since = queue.clock.seconds();
    queue.idle = false;
  }
  queue.posted.notify();
  return true;
} catch (const std::exception&) {
  return false;  // out of memory, so even a warning could fail
}

void Worker::drain(double timeout) noexcept {
  Queue& queue = *queue_;
  while (!queue.idle) {
    const double left = queue.busy_since + timeout - queue.clock.seconds();
    if (left <= 0) return;
    queue.drained.sleep(left);
  }
}

}  // namespace rankbar::detail
