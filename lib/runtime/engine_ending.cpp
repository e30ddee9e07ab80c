// How an Engine ends. Every cause leads through `closing_step` and `present_last`. They differ in
// which thread runs those, and in how long it may wait.

#include <algorithm>
#include <vector>

#include "os/thread_state.hpp"
#include "runtime/engine.hpp"
#include "runtime/open_jobs.hpp"

namespace rankbar::detail {
namespace {

// How long one write may hold up the application.
constexpr double write_timeout_at_close = 1.4;
constexpr double write_timeout_at_exit = 0.3;

}  // namespace

void Engine::end(std::span<const std::shared_ptr<Engine>> engines, const Ending& ending) noexcept {
  using enum Ending::Cause;
  const ThreadStateGuard guard;
  std::vector<std::pair<Engine*, std::unique_lock<std::mutex>>> closing;
  for (const auto& engine : engines) {
    if (!engine || engine->in_forked_child()) continue;
    if (ending.cause == Ending::Cause::close_deferred) engine->close_deferred();
    if (ending.cause == exit_begins) engine->begin_exit();
    if (ending.cause == exit) engine->wait_for_last_status(ending.exit_code);
    if (ending.cause != close && ending.cause != mpi_finalize) continue;
    std::unique_lock lock(engine->closing_);
    if (engine->begin_closing()) closing.emplace_back(engine.get(), std::move(lock));
  }
  Wakeup no_wakeup;
  for (auto* interrupted = ending.interrupted; !closing.empty();) {
    double wait = never;
    std::erase_if(closing, [&](const auto& entry) {
      const std::optional<double> next = entry.first->closing_step(ending.cause == close);
      if (!next) entry.first->finish_closing();
      wait = std::min(wait, next.value_or(never));
      return !next;
    });
    if (closing.empty()) return;
    closing.front().first->clock_->sleep(no_wakeup, wait);
    if (interrupted != nullptr && interrupted()) {
      interrupted = nullptr;
      for (const auto& entry : closing) entry.first->stop_waiting_for_peers();
    }
  }
}

/// Returns whether the caller, which holds `closing_`, now has to step the exchange to its end.
bool Engine::begin_closing() noexcept {
  if (closed_) return false;
  if (registry_->is_unwinding()) registry_->fail();
  registry_->close();
  if (!may_step_here(true)) {
    console_->warn("close", "close() was called off MPI's main thread, so it ends in MPI_Finalize");
    return false;
  }
  // Inside MPI_Finalize, no other thread may call MPI.
  order_ = Order::stop;
  wakeup_.notify();
  thread_.join();
  is_awaited_ = true;
  return true;
}

/// Returns the time until the next step, or nothing when there is no more to wait for.
std::optional<double> Engine::closing_step(bool until_deferred) noexcept {
  if (link_) link_->step();
  std::unique_lock lock(stepping_);
  double next = step();
  lock.unlock();
  if (stage_ == Exchange::Stage::over || (until_deferred && stage_ == Exchange::Stage::deferred))
    return std::nullopt;
  try {
    next = std::min(next, use_link(clock_->now()));
  } catch (const std::exception& error) {
    console_->warn_of_fault(error);
  }
  return std::min(next, presenter_->present_if_due(false)) - clock_->now();
}

void Engine::finish_closing() noexcept {
  if (stage_ == Exchange::Stage::deferred) {
    // The thread takes over, until MPI_Finalize or the exit.
    is_awaited_ = false;
    presenter_->present();
    start_thread();
    return;
  }
  present_last();
  presenter_->outputs().drain(write_timeout_at_close);
  presenter_->outputs().clear();
  requests_.reset();
  closed_ = true;
  open_jobs::remove(*this);
}

void Engine::present_last() noexcept {
  if (abort_) abort_->exit_if_begun();
  const State unless_faulted = stage_ == Exchange::Stage::over ? State::done : State::failed;
  presenter_->present(faulted_ ? State::stale : unless_faulted);
  link_ends_.close();
}

/// Lets the other ranks' `close` return, and does not wait for them.
void Engine::close_deferred() noexcept {
  constexpr double longest_polling = 2;
  registry_->defer();
  pass_changed_ = true;
  if (callers_ == Callers::any_thread || !may_step_here(true)) return;
  // A polled rank may start no round after this call, so one must carry the news now.
  Wakeup no_wakeup;
  for (const double start = clock_->now(); clock_->now() - start < longest_polling;
       clock_->sleep(no_wakeup, 0.002)) {
    const std::lock_guard lock(stepping_);
    step();
    if (stage_ != Exchange::Stage::running) return;
  }
}

void Engine::begin_exit() noexcept {
  if (at_exit_ != AtExit::fail) return;
  exit_has_begun_ = true;
  // The step under way may be the very one that called exit(), through MPI's error handler.
  Wakeup no_wakeup;
  for (const Stopwatch waited{}; waited.seconds() < write_timeout_at_exit; no_wakeup.sleep(0.001)) {
    if (std::unique_lock(stepping_, std::try_to_lock)) return;
  }
}

/// exit() may have been called from a signal handler or from inside MPI, with any lock held. So
/// rankbar's thread writes the last Status, and is left behind if it cannot.
void Engine::wait_for_last_status(int exit_code) noexcept {
  const std::unique_lock lock(closing_, std::try_to_lock);
  if (!lock || closed_) return;
  const bool failed = exit_code != 0;
  if (!thread_.started() && poll_request_->always && !presenter_->is_over()) {
    if (std::unique_lock(stepping_, std::try_to_lock)) write_last_status(failed);
  }
  order_ = failed ? Order::exit_as_failed : Order::exit;
  wakeup_.notify();
  const double timeout =
      at_exit_ != AtExit::fail && !failed ? write_timeout_at_close : write_timeout_at_exit;
  // A thread that waits for the other ranks keeps stepping; one that is stuck does not.
  for (double step = next_step_; !thread_.join_within(timeout); step = next_step_) {
    if (at_exit_ == AtExit::fail || failed || step == next_step_) return;
  }
  presenter_->outputs().drain(timeout);
}

void Engine::write_last_status(bool failed) noexcept {
  if (at_exit_ != AtExit::fail) {
    if (failed) registry_->fail();
    registry_->close();
    if (failed || at_exit_ == AtExit::close) stop_waiting_for_peers();
    is_awaited_ = true;
    while (const auto wait = closing_step(false)) clock_->sleep(wakeup_, *wait);
  }
  present_last();
}

}  // namespace rankbar::detail
