#include "runtime/engine.hpp"

#include <algorithm>

#include "count/phases.hpp"
#include "os/format.hpp"
#include "os/thread_state.hpp"
#include "preload/sampling_library.hpp"
#include "runtime/open_jobs.hpp"
#include "stacks/stack_taker.hpp"

namespace rankbar::detail {

namespace {

WatchedProcess this_process(const std::shared_ptr<Interpreter>& interpreter) {
  const auto sample_waits = [interpreter] {
    const std::optional<WaitSample> in_torch = interpreter->take_waits();
    return in_torch ? in_torch : waits_in(own_page());
  };
  return {sample_waits, StackTaker(interpreter)};
}

}  // namespace

/// What the registry sees of the engine. Bars may outlive both.
class Engine::Context : public JobContext {
 public:
  explicit Context(Engine& engine)
      : engine_(engine.weak_from_this()),
        clock_(engine.clock_),
        fork_detector_(engine.fork_detector_),
        console_(engine.console_) {}

  double now() const override { return clock_->now(); }
  double suspended() const override { return clock_->suspended(); }
  void warn(std::string_view topic, const std::string& text) override {
    console_->warn(topic, text);
  }
  bool in_forked_child() const override { return fork_detector_.in_forked_child(); }
  void pass_changed() override {
    if (const auto engine = engine_.lock()) engine->pass_changed();
  }

  bool is_agreed_stop(StopFlags::Call call) override {
    const auto engine = engine_.lock();
    return engine && engine->is_agreed_stop(call);
  }

 private:
  std::weak_ptr<Engine> engine_;
  std::shared_ptr<const Clock> clock_;
  ForkDetector fork_detector_;
  std::shared_ptr<Console> console_;
};

Engine::Engine(const Setup& setup)
    : clock_(setup.clock),
      rank_(setup.launch.rank),
      callers_(setup.callers),
      at_exit_(setup.at_exit),
      console_(setup.console),
      link_ends_(setup.link) {}

std::shared_ptr<Engine> Engine::start(const Setup& setup) {
  if (setup.takes_requests && !setup.watched) announce_own_job();
  std::shared_ptr<Engine> engine(new Engine(setup));
  engine->poll_request_ =
      std::make_shared<PollRequest>(engine->joiner_, [weak = engine->weak_from_this()] {
        if (const auto locked = weak.lock()) locked->poll(false);
      });
  engine->registry_ =
      std::make_shared<Registry>(std::make_shared<Context>(*engine), engine->poll_request_);
  engine->local_ = std::make_shared<LocalState>(engine->registry_, setup.launch.rank,
                                                setup.config.stall_after, setup.launch.ranks);
  const WatchedProcess watched =
      setup.watched ? *setup.watched : this_process(engine->interpreter_);
  engine->local_->pid = watched.pid;
  engine->local_->sample_waits = watched.sample_waits;
  engine->exchange_ = setup.make_exchange(*engine->local_);
  try {
    engine->start_control(setup, watched.stacks);
    engine->presenter_ =
        std::make_unique<Presenter>(setup, *engine->local_, *engine->exchange_, engine->requests_);
    open_jobs::add(engine);
  } catch (...) {
    engine->exchange_->end(true);  // or the other ranks would wait for this one
    setup.link.close();
    throw;
  }
  phases::follow_this_thread();
  std::unique_lock lock(engine->closing_);
  if (setup.has_thread && engine->start_thread()) return engine;
  if (setup.has_thread) engine->console_->warn_of_no_thread(setup.launch.rank);
  engine->poll_request_->always = true;
  engine->registry_->stop_flags().check_every_call();
  lock.unlock();
  engine->tick_without_thread();
  return engine;
}

void Engine::start_control(const Setup& setup, const StackTaker& taker) {
  const Config& config = setup.config;
  const Launch& launch = setup.launch;
  stop_ = std::make_shared<StopAgreement>(
      StopAgreement::Options{rank_, launch.ranks, link_, config.stop_margin,
                             config.display == Display::off},
      clock_, console_, registry_);
  if (config.abort_after && setup.has_thread)
    abort_.emplace(*config.abort_after, launch, link_ends_, clock_, console_);
  if (!setup.takes_requests) return;
  const auto take_stack = [taker, is_on = config.stacks](std::optional<pid_t> other,
                                                         MayStop may_stop) {
    if (!is_on) return RankStack{{}, "no stack: RANKBAR_STACKS is 0"};
    return other ? taker.take_of_frozen(*other) : taker.take(may_stop);
  };
  requests_ = std::make_shared<RequestServer>(
      local_, *exchange_,
      RequestServer::Options{.rank = rank_,
                             .ranks = launch.ranks,
                             .link = link_ends_,
                             .folder = setup.has_thread ? setup.folder : nullptr,
                             .period = request_period(launch.task ? launch.task->tasks : 1),
                             .take_stack = take_stack,
                             .stop = [stop = stop_] { return stop->stop_by_command(); }});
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
  clock_->watch_for_suspensions();
  while (order_ == Order::run) {
    const double next = tick();
    if (faulted_) return run_after_fault();
    clock_->sleep(wakeup_, next - clock_->now());
  }
  if (order_ != Order::stop) write_last_status(order_ == Order::exit_as_failed);
}

/// A rank that cannot start a thread does the thread's work inside the application's calls.
void Engine::tick_without_thread() noexcept {
  if (clock_->now() < next_tick_) return;
  const ThreadStateGuard guard;
  const std::unique_lock lock(closing_, std::try_to_lock);
  if (!lock || closed_) return;
  if (!faulted_) next_tick_ = tick();
  if (faulted_) present_last();
}

double Engine::tick() noexcept try {
  return do_due_work(clock_->now());
} catch (const std::exception& error) {
  console_->warn_of_fault(error);
  return clock_->now() + 1;
}

/// Does what is due on rankbar's thread, and returns when more will be.
double Engine::do_due_work(double now) {
  local_->sample_hardware(now);
  if (link_) link_->step();
  double next_step = next_step_;
  const bool has_news = pass_changed_ || registry_->closed();
  if ((now >= next_step || has_news) && callers_ == Callers::any_thread) {
    const std::lock_guard lock(stepping_);
    next_step = exit_has_begun_ ? never : step();
  } else if (now >= next_step) {
    registry_->request_poll();
    next_step = never;  // the program's thread wakes this one once it has stepped
  }
  if (now >= local_->next_sample()) {
    const std::lock_guard lock(local_->mutex);
    local_->sample();
  }
  const double next_presentation = abort_ && abort_->may_be_aborted(now)
                                       ? now + 0.1
                                       : presenter_->present_if_due(has_new_view_.exchange(false));
  const double next_on_link = use_link(now);
  // The hardware is read at the first wake-up after that is due, which saves one of its own.
  return std::min({local_->next_sample(), next_step, next_presentation, next_on_link});
}

/// Call it after a step of the link. Returns when that is next due.
double Engine::use_link(double now) {
  const double next = std::min(exchange_->use_link(now), control(now));
  return link_ ? std::min(next, link_->next_step()) : next;
}

/// Returns when the next step is due. The caller holds `stepping_`.
double Engine::step() noexcept {
  if (stage_ == Exchange::Stage::over) return never;
  const UnrecordedMpiCalls unrecorded;
  try {
    const Exchange::Result result = exchange_->step(
        {clock_->now(), pass_changed_.exchange(false), is_awaited_, waits_for_peers_});
    if (result.has_new_view) has_new_view_ = true;
    if (result.stage != Exchange::Stage::over) {
      stage_ = result.stage;
      return next_step_ = result.next;
    }
  } catch (const PeerAbandoned&) {
    faulted_ = true;
  } catch (const std::exception& error) {
    console_->warn("exchange",
                   format_text("{}; reporting is off, and the job goes on", error.what()));
    faulted_ = true;
  }
  exchange_->end(faulted_);
  stage_ = Exchange::Stage::over;
  return next_step_ = never;
}

Status Engine::status() const {
  const ThreadStateGuard guard;
  return presenter_->status();
}

bool Engine::may_step_here(bool asked) const {
  return callers_ == Callers::joiner ? this_thread() == joiner_ : asked;
}

void Engine::poll(bool asked) noexcept {
  if (in_forked_child()) return;
  if (poll_request_->always) tick_without_thread();
  if (callers_ == Callers::any_thread || !may_step_here(asked)) return;
  const double now = clock_->now();
  if (now < next_step_) return;
  const ThreadStateGuard guard;
  if (const std::unique_lock lock(stepping_, std::try_to_lock); lock) {
    step();
    // On a crowded host MPI gives up the core at each call. The program keeps most of its time.
    constexpr double longest_pause = 0.25;
    const double end = clock_->now();
    next_step_ = std::max<double>(next_step_, end + std::min(9 * (end - now), longest_pause));
    wakeup_.notify();
  }
}

void Engine::pass_changed() noexcept {
  pass_changed_ = true;
  if (callers_ == Callers::any_thread && !poll_request_->always) return;
  // An exception may be on its way to MPI_Abort, or have come out of MPI itself.
  if (!registry_->is_unwinding()) poll(false);
}

}  // namespace rankbar::detail
