#include "runtime/engine.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "count/phases.hpp"
#include "exchange/rounds/reporter.hpp"
#include "runtime/open_jobs.hpp"
#include "system/thread_state.hpp"

namespace rankbar::detail {
namespace {

constexpr double never = 1e300;
// How long one write may hold up the application.
constexpr double write_timeout_at_close = 2;
constexpr double write_timeout_at_exit = 0.3;

}  // namespace

/// What the registry sees of the engine. Bars may outlive both.
class Engine::Link : public JobContext {
 public:
  explicit Link(Engine& engine)
      : engine_(engine.weak_from_this()),
        clock_(engine.clock_),
        fork_detector_(engine.fork_detector_),
        console_(engine.console_) {}

  double now() const override { return clock_.seconds(); }
  void warn(std::string_view topic, const std::string& text) override {
    console_->warn(topic, text);
  }
  bool in_forked_child() const override { return fork_detector_.in_forked_child(); }
  void pass_changed(bool ended) override {
    if (const auto engine = engine_.lock()) engine->pass_changed(ended);
  }

 private:
  std::weak_ptr<Engine> engine_;
  Stopwatch clock_;
  ForkDetector fork_detector_;
  std::shared_ptr<Console> console_;
};

Engine::Engine(const Setup& setup)
    : rank_(setup.launch.rank),
      callers_(setup.callers),
      closes_at_exit_(setup.closes_at_exit),
      waits_at_exit_(setup.waits_at_exit),
      console_(setup.console),
      end_reports_(16, report_period(setup.launch.ranks, setup.config.interval)) {}

std::shared_ptr<Engine> Engine::start(const Setup& setup) {
  std::shared_ptr<Engine> engine(new Engine(setup));
  engine->poll_request_ =
      std::make_shared<PollRequest>(engine->joiner_, [weak = engine->weak_from_this()] {
        if (const auto locked = weak.lock()) locked->poll(false);
      });
  engine->registry_ =
      std::make_shared<Registry>(std::make_shared<Link>(*engine), engine->poll_request_);
  engine->local_ =
      std::make_unique<LocalState>(engine->registry_, setup.launch.rank, setup.config.stall_after);
  engine->exchange_ = setup.make_exchange(*engine->local_);
  try {
    engine->presenter_ = std::make_unique<Presenter>(setup, *engine->local_, *engine->exchange_);
    open_jobs::add(engine);
  } catch (...) {
    engine->exchange_->end(true);  // or the other ranks would wait for this one
    throw;
  }
  phases::follow_this_thread();
  std::unique_lock lock(engine->closing_);
  if (setup.has_thread && engine->start_thread()) return engine;
  if (setup.has_thread) engine->console_->warn_of_no_thread(setup.launch.rank);
  engine->poll_request_->always = true;
  lock.unlock();
  engine->stand_in_for_thread();
  return engine;
}

/// The caller holds `closing_`.
bool Engine::start_thread() noexcept try {
  order_ = Order::run;
  thread_.start(main_thread_name, [engine = shared_from_this()] { engine->run(); });
  return true;
} catch (const std::exception&) {
  return false;
}

void Engine::run() noexcept {
  local_->expect_samples();
  while (order_ == Order::run) {
    const double next = tick(clock_.seconds());
    if (faulted_) return;
    wakeup_.sleep(next - clock_.seconds());
  }
  if (order_ != Order::stop) finish_at_exit(order_ == Order::leave_as_failed);
}

void Engine::stand_in_for_thread() noexcept {
  if (clock_.seconds() < next_tick_) return;
  const ThreadStateGuard guard;
  const std::unique_lock lock(closing_, std::try_to_lock);
  if (lock && !closed_ && !faulted_) next_tick_ = tick(clock_.seconds());
}

void Engine::finish_at_exit(bool failed) noexcept {
  if (closes_at_exit_) {
    if (failed) registry_->fail();
    registry_->close();
    const std::lock_guard lock(stepping_);
    exchange_->set_closing(failed || !waits_at_exit_ ? Closing::hurried : Closing::awaited);
    for (double next = step(); !halted_; next = step()) {
      if (clock_.seconds() >= next_presentation_) present(std::nullopt);
      wakeup_.sleep(next - clock_.seconds());
    }
  }
  present(halted_ ? State::done : State::failed);
}

void Engine::hurry() noexcept {
  const std::lock_guard lock(stepping_);
  exchange_->set_closing(Closing::hurried);
}

double Engine::tick(double now) noexcept try {
  const double next = do_due_work(now);
  if (faulted_) present(State::stale);
  return next;
} catch (const std::exception& error) {
  console_->warn("fault", fmt::format("{}; progress may be out of date", error.what()));
  return clock_.seconds() + 1;
}

/// Does what is due on rankbar's thread, and returns when more will be.
double Engine::do_due_work(double now) {
  local_->sample_hardware(now);
  exchange_->tend(now);
  double next_step = next_step_;
  if (now >= next_step && callers_ == Callers::any_thread) {
    const std::lock_guard lock(stepping_);
    next_step = paused_ ? never : step();
  } else if (now >= next_step) {
    registry_->request_poll();
    next_step = now + std::clamp((now - next_step) / 4, 0.002, 0.05);
  }
  if (now >= local_->next_sample()) {
    const std::lock_guard lock(local_->mutex);
    local_->sample();
  }
  if (exchange_->take_news()) next_presentation_ = earliest_presentation_;
  if (now >= next_presentation_) present(std::nullopt);
  return std::min({local_->next_sample(), local_->next_hardware(), next_step, next_presentation_});
}

/// The caller holds `stepping_`.
double Engine::step(bool pass_ended) noexcept {
  if (halted_) return never;
  try {
    next_step_ = exchange_->step(clock_.seconds(), pass_ended);
    if (exchange_->stage() != Exchange::Stage::over) return next_step_;
  } catch (const PeerAbandoned&) {
    faulted_ = true;
  } catch (const std::exception& error) {
    console_->warn("exchange",
                   fmt::format("{}; reporting is off, and the job goes on", error.what()));
    faulted_ = true;
  }
  exchange_->end(faulted_);
  halted_ = true;
  return next_step_ = never;
}

void Engine::present(std::optional<State> last) noexcept {
  const double start = clock_.seconds();
  try {
    presenter_->present(start, last);
  } catch (const std::exception& error) {
    console_->warn("fault", fmt::format("{}; progress may be out of date", error.what()));
  }
  // A job with thousands of bars is shown less often rather than at a higher cost.
  const double affordable = std::min(5.0, 50 * (clock_.seconds() - start));
  // A round is shown as soon as it ends, so the timer leaves it a little room to be late.
  earliest_presentation_ = start + std::max(presenter_->period() / 2, affordable);
  next_presentation_ = start + std::max(1.2 * presenter_->period(), affordable);
}

Status Engine::status() {
  const ThreadStateGuard guard;
  return presenter_->status(clock_.seconds());
}

bool Engine::may_step_here(bool asked) const {
  return callers_ == Callers::joiner ? this_thread() == joiner_ : asked;
}

void Engine::poll(bool asked) noexcept {
  if (in_forked_child()) return;
  if (poll_request_->always) stand_in_for_thread();
  if (callers_ == Callers::any_thread || !may_step_here(asked)) return;
  const double now = clock_.seconds();
  if (!pass_ended_ && now < next_step_) return;
  const ThreadStateGuard guard;
  if (const std::unique_lock lock(stepping_, std::try_to_lock); lock) {
    const bool tell_end = pass_ended_ && end_reports_.take_token(now);
    if (tell_end) pass_ended_ = false;
    if (tell_end || now >= next_step_) step(tell_end);
  }
}

void Engine::pass_changed(bool ended) noexcept {
  exchange_->pass_changed();
  if (callers_ == Callers::any_thread && !poll_request_->always) return;
  if (ended) pass_ended_ = true;
  // An exception may be on its way to MPI_Abort, or have come out of MPI itself.
  if (std::uncaught_exceptions() == exceptions_at_join_) poll(false);
}

void Engine::disown() noexcept {
  if (!in_forked_child() && std::uncaught_exceptions() > exceptions_at_join_) registry_->fail();
}

void Engine::defer() noexcept {
  constexpr double longest_polling = 2;
  const ThreadStateGuard guard;
  registry_->defer();
  exchange_->pass_changed();
  if (callers_ == Callers::any_thread || !may_step_here(true)) return;
  // No round may start after this call, so one must carry the news now.
  Wakeup nap;
  for (const Stopwatch waited{}; waited.seconds() < longest_polling; nap.sleep(0.002)) {
    const std::lock_guard lock(stepping_);
    step();
    if (halted_ || exchange_->stage() == Exchange::Stage::deferred) return;
  }
}

std::optional<double> Engine::close_step(Until until) noexcept {
  const std::lock_guard lock(stepping_);
  const double next = step();
  if (halted_) {
    conclude();
    return std::nullopt;
  }
  if (until == Until::deferred && exchange_->stage() == Exchange::Stage::deferred) {
    exchange_->set_closing(Closing::in_background);
    start_thread();
    return std::nullopt;
  }
  try {
    exchange_->tend(clock_.seconds());
  } catch (const std::exception& error) {
    console_->warn("fault", fmt::format("{}; progress may be out of date", error.what()));
  }
  if (clock_.seconds() >= next_presentation_) present(std::nullopt);
  return std::min(next, next_presentation_) - clock_.seconds();
}

void Engine::close(const std::vector<std::shared_ptr<Engine>>& engines, Until until,
                   bool (*interrupted)()) noexcept {
  const ThreadStateGuard guard;
  std::vector<std::pair<Engine*, std::unique_lock<std::mutex>>> closing;
  for (const auto& engine : engines) {
    if (engine->in_forked_child()) continue;
    std::unique_lock lock(engine->closing_);
    if (engine->closed_) continue;
    engine->disown();
    engine->registry_->close();
    if (!engine->may_step_here(true)) {
      engine->console_->warn(
          "close", "close() was called off MPI's main thread, so it ends in MPI_Finalize");
      continue;
    }
    // From here the caller does the rounds: inside MPI_Finalize, no other thread may.
    engine->order_ = Order::stop;
    engine->wakeup_.notify();
    engine->thread_.join();
    const std::lock_guard stepping(engine->stepping_);
    engine->exchange_->set_closing(Closing::awaited);
    closing.emplace_back(engine.get(), std::move(lock));
  }
  for (Wakeup nap; !closing.empty();) {
    double wait = never;
    std::erase_if(closing, [&](const auto& entry) {
      const std::optional<double> next = entry.first->close_step(until);
      wait = std::min(wait, next.value_or(never));
      return !next;
    });
    if (closing.empty()) return;
    nap.sleep(wait);
    if (interrupted != nullptr && interrupted()) {
      interrupted = nullptr;
      for (const auto& entry : closing) entry.first->hurry();
    }
  }
}

void Engine::conclude() noexcept {
  present(faulted_ ? State::stale : State::done);
  presenter_->outputs().drain(write_timeout_at_close);
  presenter_->outputs().clear();
  closed_ = true;
  open_jobs::remove(*this);
}

void Engine::pause() noexcept {
  if (closes_at_exit_) return;
  const ThreadStateGuard guard;
  paused_ = true;
  // The step under way may be the very one that called exit(), through MPI's error handler.
  Wakeup nap;
  for (const Stopwatch waited{}; waited.seconds() < write_timeout_at_exit; nap.sleep(0.001)) {
    if (std::unique_lock(stepping_, std::try_to_lock)) return;
  }
}

void Engine::leave(int exit_code) noexcept {
  // exit() may have been called from a signal handler or from inside MPI, with any lock held. So
  // the thread writes the last Status, and is left behind if it cannot.
  const std::unique_lock lock(closing_, std::try_to_lock);
  if (!lock || closed_) return;
  const ThreadStateGuard guard;
  if (!thread_.started() && poll_request_->always && !presenter_->is_over()) {
    if (std::unique_lock(stepping_, std::try_to_lock)) finish_at_exit(exit_code != 0);
  }
  order_ = exit_code == 0 ? Order::leave : Order::leave_as_failed;
  wakeup_.notify();
  const double timeout =
      closes_at_exit_ && exit_code == 0 ? write_timeout_at_close : write_timeout_at_exit;
  for (double step = next_step_; !thread_.join_within(timeout); step = next_step_) {
    if (!waits_at_exit_ || exit_code != 0 || step == next_step_) return;
  }
  presenter_->outputs().drain(timeout);
}

}  // namespace rankbar::detail
