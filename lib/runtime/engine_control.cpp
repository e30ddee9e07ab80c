// How an Engine acts on a job: it answers questions, agrees on a stop, and ends a job that hangs.

#include "runtime/engine.hpp"

namespace rankbar::detail {

/// Returns when it is next due.
double Engine::control(double now) {
  const auto latest = presenter_->published();
  const Status& status = latest->status;
  const double next_request = requests_ ? requests_->serve(now, latest->view.coverage) : never;
  stop_->observe(latest->view, status.time_left ? std::optional(status.elapsed + *status.time_left)
                                                : std::nullopt);
  if (rank_ == 0) presenter_->set_stop_time(stop_->stop_time());
  return std::min({next_request, stop_->serve(), abort_ ? check_for_abort(now) : never});
}

double Engine::check_for_abort(double now) {
  const auto latest = presenter_->published();
  if (const auto next = abort_->go_on(now, latest->view)) return *next;
  if (!abort_->is_due(latest->status, latest->view, presenter_->has_outputs_of_its_own()))
    return never;
  if (!presenter_->force_stacks()) {
    abort_->announce(now);
    presenter_->present_abort();
    abort_->tell_all(latest->view.coverage);
  }
  return now + 0.05;
}

void Engine::request_stop() noexcept {
  registry_->stop_flags().is_requested = true;
  registry_->stop_flags().check_every_call();
  pass_changed_ = true;  // without rounds, this sends the next update early
}

bool Engine::is_agreed_stop(StopFlags::Call call) {
  registry_->stop_flags().clear_poll_request();
  poll(call.number > 0);
  if (call.number == 0) return false;
  Wakeup no_wakeup;
  for (double nap = 0.0002;; nap = std::min(2 * nap, 0.005)) {
    if (link_) link_->step();
    const StopAgreement::Verdict verdict = stop_->check(call.number);
    if (verdict != StopAgreement::Verdict::wait) return verdict == StopAgreement::Verdict::stop;
    poll(true);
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
    abort_->check_alone(local_->stands_still());
  }
} catch (const std::exception& error) {
  console_->warn_of_fault(error);
}

}  // namespace rankbar::detail
