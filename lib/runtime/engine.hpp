#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "count/registry.hpp"
#include "runtime/presenter.hpp"
#include "runtime/setup.hpp"
#include "system/clock.hpp"
#include "system/process.hpp"
#include "system/thread.hpp"
#include "system/token_bucket.hpp"

namespace rankbar::detail {

/// One rank's running Job: the thread, and who does what when. All else is in the parts it owns.
class Engine : public std::enable_shared_from_this<Engine> {
 public:
  /// Starts the thread. The engine then lives at least until it is closed.
  static std::shared_ptr<Engine> start(const Setup& setup);

  Registry& registry() const { return *registry_; }
  const Console& console() const { return *console_; }
  int rank() const { return rank_; }
  Exchange& exchange() const { return *exchange_; }
  bool in_forked_child() const { return fork_detector_.in_forked_child(); }

  Status status();
  /// For the application's threads. `asked` tells Job::poll() from a call that only counts.
  void poll(bool asked) noexcept;
  void pass_changed(bool ended) noexcept;
  /// The Job object is going away.
  void disown() noexcept;

  /// How long `close` waits. After `deferred` the rest is left to the thread, and to a later call
  /// from MPI_Finalize or to the exit.
  enum class Until { deferred, over };
  /// Closes several at once, since ranks may have theirs in different orders.
  /// `interrupted` is asked while they wait, and once it holds they are hurried.
  static void close(const std::vector<std::shared_ptr<Engine>>& engines, Until until,
                    bool (*interrupted)() = nullptr) noexcept;
  /// For a rank that is through, but cannot yet tell whether it is failing. It lets the other
  /// ranks' `close` return, and does not wait for them.
  void defer() noexcept;
  /// Has `close` wait for no peer, where the exchange can do without them.
  void hurry() noexcept;
  // For a process that exits unclosed. These two wait for no peer, but see Setup::waits_at_exit,
  // and only briefly for anything else.
  /// Keeps the thread out of a transport whose library is being torn down. It can still be closed.
  void pause() noexcept;
  /// Writes the last Status.
  void leave(int exit_code) noexcept;
  bool closes_at_exit() const { return closes_at_exit_; }

 private:
  class Link;

  explicit Engine(const Setup& setup);

  bool start_thread() noexcept;
  void run() noexcept;
  void stand_in_for_thread() noexcept;
  double tick(double now) noexcept;
  double do_due_work(double now);
  /// Returns the time until the next step, or nothing when `close` is done with this engine.
  std::optional<double> close_step(Until until) noexcept;
  void finish_at_exit(bool failed) noexcept;
  double step(bool pass_ended = false) noexcept;
  bool may_step_here(bool asked) const;
  void present(std::optional<State> last) noexcept;
  void conclude() noexcept;

  const Stopwatch clock_{};
  const ForkDetector fork_detector_;
  const std::uintptr_t joiner_ = this_thread();
  const int exceptions_at_join_ = std::uncaught_exceptions();
  const int rank_;
  const Callers callers_;
  const bool closes_at_exit_;
  const bool waits_at_exit_;
  const std::shared_ptr<Console> console_;
  std::shared_ptr<PollRequest> poll_request_;
  std::shared_ptr<Registry> registry_;
  std::unique_ptr<LocalState> local_;
  std::unique_ptr<Exchange> exchange_;
  std::unique_ptr<Presenter> presenter_;

  std::mutex stepping_;      // held across the exchange's `step` and `end`
  TokenBucket end_reports_;  // under it; keeps a stream of short passes from costing a step each
  std::atomic<double> next_step_{0};     // written by whoever steps, read by any thread
  std::atomic<bool> pass_ended_{false};  // set by the application, cleared by whoever steps
  std::atomic<bool> halted_{false};      // no more steps; set by whoever steps
  std::atomic<bool> faulted_{false};     // set with `halted_`

  std::atomic<bool> paused_{false};  // set by the exit hook, read by the thread

  std::mutex closing_;  // guards `thread_` and `closed_`
  Thread thread_;
  bool closed_ = false;
  Wakeup wakeup_;
  enum class Order { run, stop, leave, leave_as_failed };
  std::atomic<Order> order_{Order::run};  // from whoever holds `closing_`, to the thread

  // The thread's own, and once that has ended the closer's.
  std::atomic<double> next_tick_{0};  // of `stand_in_for_thread`, which alone writes and reads it
  double earliest_presentation_ = 0;
  double next_presentation_ = 0;
};

}  // namespace rankbar::detail
