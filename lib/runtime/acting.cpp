// How an Engine acts on a job: it answers questions, agrees on a stop, and ends a job that hangs.

#include <algorithm>

#include "runtime/engine.hpp"

namespace rankbar::detail {

/// Returns when it is next due.
double Engine::serve_requests(double now) {
  const auto latest = presenter_->published();
  const Status& status = latest->status;
  if (requests_) requests_->serve(now, latest->view.coverage);
  stop_->observe(latest->view, status.time_left ? std::optional(status.elapsed + *status.time_left)
                                                : std::nullopt);
  if (rank_ == 0) presenter_->set_stop_time(stop_->stop_time());
  const double next = stop_->serve();
  if (next < never && callers_ == Callers::any_thread)
    next_step_ = std::min<double>(next_step_, next);
  return abort_ ? std::min(next, abort_->check(now, *presenter_, requests_.get())) : next;
}

void Engine::request_stop() noexcept {
  registry_->stop_flags().is_requested = true;
  registry_->stop_flags().check_every_call();
  pass_changed_ = true;  // without rounds, this sends the next snapshot early
}

/// Steps the exchange whether or not that is due, if this thread may.
void Engine::move_stop_messages() {
  if (poll_request_->always) tick_without_thread();
  if (callers_ == Callers::any_thread ? !poll_request_->always : !may_step_here(true)) return;
  if (const std::unique_lock lock(stepping_, std::try_to_lock); lock) step();
}

bool Engine::is_agreed_stop(StopFlags::Call call) {
  StopFlags& flags = registry_->stop_flags();
  flags.clear_poll_request();
  poll(call.number > 0);
  if (call.number == 0) {
    if (callers_ != Callers::any_thread) stop_->serve();
    return false;
  }
  // A polled rank may go from here into a collective, so it first sends whatever it has to say.
  Wakeup no_wakeup;
  for (double nap = 0.0002;; nap = std::min(2 * nap, 0.005)) {
    const StopAgreement::Verdict verdict =
        stop_->check(call.number, callers_ == Callers::any_thread || may_step_here(true));
    if (verdict == StopAgreement::Verdict::wait || stop_->take_unsent()) move_stop_messages();
    if (verdict != StopAgreement::Verdict::wait) return verdict == StopAgreement::Verdict::stop;
    stop_->serve();
    if (nap == 0.0002) wakeup_.notify();
    clock_->sleep(no_wakeup, nap);
  }
}

void Engine::run_after_fault() noexcept try {
  present_last();
  if (rank_ == 0 && registry_->stop_flags().has_asked)
    console_->warn("no stop", "with reporting off, should_stop may not turn true");
  // The hang that has caused the fault must still be ended.
  for (; abort_ && order_ == Order::run; clock_->sleep(wakeup_, 0.5)) {
    const std::lock_guard lock(local_->mutex);
    local_->sample();
    abort_->check_alone(clock_->now(), local_->stands_still());
  }
} catch (const std::exception& error) {
  console_->warn_of_fault(error);
}

}  // namespace rankbar::detail
