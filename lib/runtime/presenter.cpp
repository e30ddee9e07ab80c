#include "runtime/presenter.hpp"

#include <unistd.h>

#include <algorithm>

#include "os/format.hpp"
#include "os/processes.hpp"
#include "output/alert_command.hpp"
#include "output/stack_text.hpp"
#include "runs/publishing.hpp"
#include "runtime/advice.hpp"
#include "status/summary.hpp"
#include "status/validity.hpp"
#include "text/state_names.hpp"

namespace rankbar::detail {

namespace {

std::unique_ptr<EarlierRuns> earlier_runs_of(const Setup& setup) {
  const auto root = root_folder(std::nullopt, variable);
  if (!setup.config.remember || !root) return nullptr;
  return EarlierRuns::start(*root, setup.launch, setup.config.name,
                            setup.watched ? setup.watched->command : std::nullopt);
}

}  // namespace

Presenter::Presenter(const Setup& setup, LocalState& local, Exchange& exchange,
                     const std::shared_ptr<RequestServer>& requests)
    : config_(setup.config),
      launch_(setup.launch),
      link_(setup.link),
      has_handshake_(setup.has_handshake),
      quiet_without_bars_(setup.quiet_without_bars),
      watched_(setup.watched),
      clock_(setup.clock),
      console_(setup.console),
      published_folder_(setup.folder),
      expects_directory_(setup.expects_directory),
      local_(local),
      exchange_(exchange),
      outputs_(console_),
      allocation_(config_.time_limit, launch_),
      diagnosis_(requests, config_.stacks),
      earlier_runs_(earlier_runs_of(setup)),
      time_use_(launch_.cores, age_of_process(getpid())) {
  if (launch_.rank == 0) add_outputs();
  if (launch_.rank == 1) stand_in_.emplace(console_, setup.folder, config_.display == Display::off);
  publish(clock_->now(), std::nullopt);
}

void Presenter::add_outputs() {
  if (published_folder_) outputs_.add(publisher(published_folder_, expects_directory_));
  add_configured_outputs();
}

void Presenter::add_configured_outputs() {
  if (launch_.rank == 0 && config_.on_alert)
    outputs_.add(std::make_unique<AlertCommand>("RANKBAR_ON_ALERT", *config_.on_alert));
  outputs_.add_configured(config_);
  has_configured_outputs_ = true;
}

void Presenter::remove_configured_outputs() {
  outputs_.keep_first(published_folder_ ? 1 : 0);
  has_configured_outputs_ = false;
}

void Presenter::present_abort() noexcept try {
  Published last = *published();
  last.status.time = started_at_ + (last.status.elapsed = clock_->now());
  last.status.state = State::failed;
  last.status.exit_code = abort_exit_code;
  mark_stale(last.status);
  has_aborted_ = true;
  if (stand_in_) {
    // Without rounds, rank 1 knows only its own counts, which are not the job's.
    if (last.view.other_ranks) last.status.bars.clear();
    stand_in_->show(last.status);
    add_configured_outputs();
  }
  for (const Alert& alert : last.status.alerts) {
    if (config_.display != Display::off) break;  // the log has them
    console_->warn(alert.text, alert.kind + ": " + alert.text);
    for (const std::string& line : stack_lines(alert.stacks)) console_->warn(line, line);
  }
  outputs_.show(last.status);
  replace(std::move(last));
  if (stand_in_) stand_in_->drain(1);
  outputs_.drain(1);
} catch (const std::exception& error) {
  console_->warn_of_fault(error);
}

std::shared_ptr<const Presenter::Published> Presenter::published() const {
  const std::lock_guard lock(mutex_);
  return published_;
}

Status Presenter::status() const {
  const std::shared_ptr<const Published> latest = published();
  Status status = latest->status;
  if (status.state != State::running) return status;
  const double since = clock_->now() - status.elapsed;
  status.time += since;
  status.elapsed += since;
  status.age += since;
  count_down(status, since);
  const std::optional<Snapshot>& others = latest->view.other_ranks;
  if (!others) {
    // A rank without a thread publishes only while it counts.
    if (since > std::max(shortest_standstill, *job_in(latest->view.merged).live.timeout)) {
      drop_etas(status);
      drop_rates(status.bars);
    }
    return status;
  }

  // Without rounds, a rank sees its own counts at once.
  const auto [own, labels] = local_.preview(latest->view.merged);
  JobView view{with_rank(*others, own), latest->view.coverage};
  if (is_running(job_in(*others))) view.coverage.age += since;
  const auto expect = [&](const auto& /*job*/) { return latest->expected; };
  status = StatusBuilder(latest->builder)
               .build(std::move(status),
                      {view,
                       labels,
                       {},
                       with_hidden_bars(local_.captions(), view.merged, launch_.rank),
                       config_.stall_after,
                       {},
                       expect},
                      StatusBuilder::Mode::keep_alerts);
  status.alerts = latest->status.alerts;
  return status;
}

Status Presenter::header_at(double now) {
  Status status;
  // Readers order runs by `time` less `elapsed`, so that moves only when the system's clock is set.
  if (const double start = unix_time() - now; std::abs(start - started_at_) > 0.5)
    started_at_ = start;
  status.time = started_at_ + now;
  status.elapsed = now;
  status.ranks = launch_.ranks;
  status.name = config_.name;
  status.job = config_.job.value_or(launch_.job);
  if (watched_)
    std::tie(status.program, status.script) = std::tie(watched_->program, watched_->script);
  status.period = publishing_period(config_, launch_, now);
  status.task = launch_.task;
  status.host = host_;
  status.pid = getpid();
  status.allocation = launch_.allocation;
  status.attempt = launch_.attempt;
  if (allocation_.is_no_task()) {
    status.job = config_.job.value_or(launch_.slurm_job);
    status.allocation = launch_.slurm_job;
    status.task.reset();
  }
  return status;
}

void Presenter::publish(double now, std::optional<State> last) {
  using Mode = StatusBuilder::Mode;
  const bool is_rank_0 = launch_.rank == 0;
  auto limit = is_rank_0 ? allocation_.limit(now, clock_->suspended()) : std::nullopt;
  if (last == State::done) allocation_.wait_for_answer();
  Status status = header_at(now);
  if (const auto program = local_.program(); program && !program->name.empty())
    status.program = program->name;
  if (limit) status.time_left = limit->left;
  if (limit) time_before_ = std::max(0.0, limit->used - now);
  if (limit && stop_time_) {
    // The time that is kept for saving is lost to the work.
    status.time_to_stop = std::max(0.0, *stop_time_ - now);
    limit = {limit->used + limit->left - *status.time_to_stop, *status.time_to_stop};
  }

  std::unique_lock measuring(local_.mutex);
  JobView view = exchange_.view(now);
  const auto mode = last ? Mode::last : Mode::update_alerts;
  StatusBuilder::Input input{view,
                             local_.labels,
                             local_.locations,
                             with_hidden_bars(local_.captions(), view.merged, launch_.rank),
                             config_.stall_after,
                             limit};
  const Evidence evidence{view.merged, local_.labels, local_.locations, launch_.ranks};
  std::optional<Expectation> expected;
  if (earlier_runs_ && has_outputs_of_its_own())
    input.expect = [&](const auto& job) { return expected = earlier_runs_->observe(now, job); };
  input.diagnose = [&](std::vector<Finding>& findings) {
    diagnosis_.complete(findings, local_.locations, now, last.has_value());
  };
  status = builder_.build(std::move(status), input, is_rank_0 ? mode : Mode::keep_alerts);
  if (expected) status.earlier_run = earlier_runs_->followed();
  if (is_rank_0) {
    status.time_use =
        time_use_.update(status, evidence, view.coverage, input.captions, clock_->suspended());
    status.time_use->before = time_before_;
  }
  if (is_rank_0) warn_of_misuse(view.merged, local_.labels, *console_);
  if (is_rank_0) warn_of_stop_on_shards(view.merged, status.bars, *console_);
  if (config_.display != Display::off && has_outputs_of_its_own())
    warn_of_link(link_, has_handshake_, launch_, view.coverage, local_.locations, now, *console_);
  if (stand_in_ && !last)
    status.alerts = stand_in_->alerts(now, view.coverage, evidence, diagnosis_);
  measuring.unlock();
  if (last) {
    // The other ranks may hear of none but themselves.
    status.state = last != State::done
                       ? *last
                       : final_state(job_in(view.merged), status.bars,
                                     is_rank_0 ? launch_.ranks - view.coverage.absent : 0);
    mark_stale(status);
  }
  replace({std::move(status), std::move(view), builder_, std::move(expected)});
}

void Presenter::replace(Published fresh) {
  auto shared = std::make_shared<const Published>(std::move(fresh));
  const std::lock_guard lock(mutex_);
  published_.swap(shared);
}

void Presenter::show(const Published& latest) {
  const Status& status = latest.status;
  if (launch_.rank == 0 && has_configured_outputs_ != has_outputs_of_its_own())
    has_configured_outputs_ ? remove_configured_outputs() : add_configured_outputs();
  if (is_handed_over_ && is_last(status)) {
    return outputs_.show(status, &Output::hand_over);
  }
  if (stand_in_) stand_in_->show(status);
  if (outputs_.size() == 0) return;
  // A job that has only ever had hidden bars was not asked to say anything.
  has_shown_a_bar_ = has_shown_a_bar_ || !status.bars.empty() || !status.alerts.empty();
  const auto is_hidden = [](const auto& caption) { return caption.second.hidden; };
  if (has_shown_a_bar_ ||
      !(quiet_without_bars_ ||
        std::ranges::any_of(with_hidden_bars(local_.captions(), latest.view.merged, launch_.rank),
                            is_hidden)))
    outputs_.show(status);
}

void Presenter::present(std::optional<State> last) noexcept {
  if (has_aborted_ || (last_ && (!last || last == last_))) return;
  const double start = clock_->now();
  try {
    publish(start, last);
    last_ = last;
    show(*published());
    if (earlier_runs_ && published()->status.state == State::done && has_outputs_of_its_own() &&
        !is_handed_over_)
      earlier_runs_->save(unix_time());
  } catch (const std::exception& error) {
    console_->warn_of_fault(error);
  }
  // A job with thousands of bars is shown less often rather than at a higher cost.
  // The lesser of two costs leaves out a time in which the thread was preempted.
  const double took = clock_->now() - start;
  const double cost = std::min(took, std::exchange(last_cost_, took));
  const double thrift = launch_.rank != 0                               ? 1000
                        : surplus_of_done_bars(published()->status) > 0 ? 250
                                                                        : 50;
  const double affordable = std::min(5.0, thrift * cost);
  const double shortest = std::clamp(config_.interval(), 0.02, 0.2);
  const double period = std::clamp(published()->view.coverage.round_interval.value_or(0), shortest,
                                   longest_default_interval);
  // A round is shown as soon as it ends, so the timer leaves it a little room to be late.
  earliest_ = start + std::max(shortest / 2, affordable);
  next_ = start + std::max(launch_.rank == 0 ? 1.2 * period : 1, affordable);
}

double Presenter::present_if_due(bool has_new_view) noexcept {
  if (has_new_view) next_ = earliest_;
  if (clock_->now() >= next_) present();
  // The other ranks show nothing, so they publish when they are awake anyway.
  return launch_.rank == 0 && !last_ && !has_aborted_ ? next_ : never;
}

}  // namespace rankbar::detail
