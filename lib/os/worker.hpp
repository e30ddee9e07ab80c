#pragma once

#include <functional>
#include <memory>

namespace rankbar::detail {

/// Runs tasks that may block for ever, such as writes, in order on a thread of their own. The
/// thread starts with the first task. If the process cannot create a thread, each task runs in the
/// caller that posts it.
class Worker {
 public:
  enum class Runs {
    on_a_thread,
    only_on_a_thread,  // a task is dropped if no thread can be created
    in_caller          // for tests, which then need not wait for a task
  };

  explicit Worker(Runs runs = Runs::on_a_thread);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Does not wait: the thread ends after the tasks it has, which must own what they use.
  ~Worker();

  /// Tasks must not throw. Returns false if the task is dropped because the queue is full.
  bool post(std::function<void()> task) noexcept;
  /// As `post`, but replaces any task from an earlier `post_latest` that has not begun.
  void post_latest(std::function<void()> task) noexcept;

  /// Waits until all tasks are done, or until one has taken `timeout` seconds.
  void drain(double timeout) noexcept;

 private:
  struct Queue;
  bool push(std::function<void()> task, bool replaceable) noexcept;

  std::shared_ptr<Queue> queue_;
};

}  // namespace rankbar::detail
