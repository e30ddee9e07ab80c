#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "control/abort.hpp"
#include "control/request_server.hpp"
#include "control/stop_agreement.hpp"
#include "count/registry.hpp"
#include "os/process.hpp"
#include "os/thread.hpp"
#include "runtime/presenter.hpp"
#include "runtime/setup.hpp"
#include "stacks/interpreter.hpp"

namespace rankbar::detail {

/// Why a Job ends. Only `close` and `mpi_finalize` wait for other ranks, but see AtExit.
struct Ending {
  enum class Cause {
    close,           // returns early if some rank has deferred its close; the thread does the rest
    close_deferred,  // the rank has stopped counting, and only its exit will tell if it has failed
    mpi_finalize,    // waits until all ranks have closed
    exit_begins,     // keeps the thread out of MPI, which is shutting down; a close may follow
    exit             // writes the last Status, and waits only briefly
  };
  Cause cause = Cause::close;
  int exit_code = 0;
  /// Is called during a wait for other ranks. Once it returns true, the wait ends where it can.
  bool (*interrupted)() = nullptr;
};

/// One rank's running Job. It owns rankbar's thread, and decides which thread does what, and when.
class Engine : public std::enable_shared_from_this<Engine> {
 public:
  /// Starts the thread. The engine then lives at least until it is closed.
  static std::shared_ptr<Engine> start(const Setup& setup);
  /// The one way to end a Job. It takes several at once, since the ranks may have theirs in
  /// different orders. It passes over null ones, and those of a forked child's parent.
  static void end(std::span<const std::shared_ptr<Engine>> engines, const Ending& ending) noexcept;

  Registry& registry() const { return *registry_; }
  Console& console() const { return *console_; }
  int rank() const { return rank_; }
  AtExit at_exit() const { return at_exit_; }
  const LinkEnds& link() const { return link_ends_; }
  Exchange& exchange() const { return *exchange_; }
  const std::shared_ptr<Interpreter>& interpreter() const { return interpreter_; }
  std::filesystem::path run_folder() const { return presenter_->run_folder(); }
  bool in_forked_child() const { return fork_detector_.in_forked_child(); }

  // For the application's threads.
  Status status() const;
  /// `asked` tells Job::poll() from a call that only counts.
  void poll(bool asked) noexcept;
  void pass_changed() noexcept;
  /// Takes no lock, so a signal handler may call it.
  void request_stop() noexcept;
  /// From now on no ending waits for a peer, where the exchange can do without them.
  void stop_waiting_for_peers() noexcept { waits_for_peers_ = false; }
  /// Another Job takes this one's place, so this one's end is not the job's.
  void hand_over() noexcept { presenter_->hand_over(); }

 private:
  class Context;

  explicit Engine(const Setup& setup);

  // While the job runs: engine.cpp.
  void start_control(const Setup& setup, const StackTaker& taker);
  bool start_thread() noexcept;
  void run() noexcept;
  void tick_without_thread() noexcept;
  double tick() noexcept;
  double do_due_work(double now);
  double use_link(double now);
  double step() noexcept;
  bool may_step_here(bool asked) const;

  // Requests, the stop and the abort: engine_control.cpp.
  double control(double now);
  double check_for_abort(double now);
  bool is_agreed_stop(StopFlags::Call call);
  void run_after_fault() noexcept;

  // When it ends: engine_ending.cpp.
  bool begin_closing() noexcept;
  std::optional<double> closing_step(bool until_deferred) noexcept;
  void finish_closing() noexcept;
  void close_deferred() noexcept;
  void begin_exit() noexcept;
  void wait_for_last_status(int exit_code) noexcept;
  void write_last_status(bool failed) noexcept;
  void present_last() noexcept;

  const std::shared_ptr<Clock> clock_;
  const ForkDetector fork_detector_;
  const std::uintptr_t joiner_ = this_thread();
  const int rank_;
  const Callers callers_;
  const AtExit at_exit_;
  const std::shared_ptr<Console> console_;
  const LinkEnds link_ends_;
  const std::shared_ptr<Link> link_ = link_ends_.link();  // null in a job of one rank
  const std::shared_ptr<Interpreter> interpreter_ = std::make_shared<Interpreter>();
  std::shared_ptr<PollRequest> poll_request_;
  std::shared_ptr<Registry> registry_;
  std::shared_ptr<LocalState> local_;
  std::unique_ptr<Exchange> exchange_;
  std::unique_ptr<Presenter> presenter_;
  std::shared_ptr<RequestServer> requests_;  // null if the rank cannot be asked

  std::shared_ptr<StopAgreement> stop_;
  std::optional<Abort> abort_;  // only with RANKBAR_ABORT_AFTER

  // What the next step tells the exchange. Any thread sets these.
  std::atomic<bool> pass_changed_{false};
  std::atomic<bool> is_awaited_{false};
  std::atomic<bool> waits_for_peers_{true};

  std::mutex stepping_;  // held across the exchange's `step` and `end`
  // Whoever steps writes these, and any thread reads them.
  std::atomic<double> next_step_{0};
  std::atomic<Exchange::Stage> stage_{Exchange::Stage::running};
  std::atomic<bool> faulted_{false};       // set before the stage becomes `over`
  std::atomic<bool> has_new_view_{false};  // cleared by whoever presents

  std::atomic<bool> exit_has_begun_{false};  // set by the exit hook, read by the thread

  std::mutex closing_;  // guards `thread_` and `closed_`
  Thread thread_;
  bool closed_ = false;
  Wakeup wakeup_;
  enum class Order { run, stop, exit, exit_as_failed };
  std::atomic<Order> order_{Order::run};  // from whoever holds `closing_`, to the thread
  std::atomic<double> next_tick_{0};      // only `tick_without_thread` uses it
};

}  // namespace rankbar::detail
