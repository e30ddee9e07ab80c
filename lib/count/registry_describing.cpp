// The calls with which a program describes its passes and itself.

#include <cmath>

#include "count/registry.hpp"
#include "os/format.hpp"
#include "record/numbers.hpp"

namespace rankbar::detail {

void Registry::set_total(Pass& pass, std::optional<Count> total) {
  if (total && *total < 0) {
    context_->warn("total", format_text("set_total({}) is ignored; a total is 0 or more", *total));
    return;
  }
  const std::lock_guard lock(mutex_);
  pass.base_sample.total = unless_endless(total);
  if (!total && std::exchange(pass.base_sample.fractional, false)) pass.base_sample.source.reset();
}

void Registry::count_fractions(Pass& pass, double total) {
  if (!(total >= 0 && std::isfinite(total))) return;
  const std::lock_guard lock(mutex_);
  pass.base_sample.source = total;
  pass.base_sample.fractional = true;
}

void Registry::start_printed_pass(Pass& pass, Count initial, bool has_stepped) {
  const std::lock_guard lock(mutex_);
  pass.base_sample.has_stepped = has_stepped;
  pass.base_sample.initial = initial;
  pass.base_sample.opened_at = context_->now();
  pass.base_sample.is_printed = true;
}

void Registry::set_starts_fresh(Pass& pass, bool is_fresh) {
  const std::lock_guard lock(mutex_);
  captions_[pass.key].starts_fresh = is_fresh;
}

void Registry::set_solver_state(Pass& pass, const SolverState& solver) {
  const std::lock_guard lock(mutex_);
  update_solver(pass, solver);
}

void Registry::set_residual(Pass& pass, double residual) {
  const std::lock_guard lock(mutex_);
  SolverState now = pass.base_sample.solver;
  now.convergence.residual = std::abs(residual);
  if (std::isfinite(residual)) now.diverged_at.reset();
  if (!std::isfinite(residual) && !now.diverged_at)
    now.diverged_at = saturating_add(pass.base_sample.initial, pass.tally.count());
  update_solver(pass, now);
}

void Registry::update_solver(Pass& pass, const SolverState& now) {
  if (pass.base_sample.ended_at) return;
  pass.base_sample.solver.update(real(saturating_add(pass.base_sample.initial, pass.tally.count())),
                                 now);
  captions_[pass.key].solver = pass.base_sample.solver;
}

void Registry::plan_pause(Pass& pass, double period, double likely_steps, double most_steps) {
  const std::lock_guard lock(mutex_);
  PausePlan& plan = pass.base_sample.planned_pauses;
  auto* const free = std::ranges::find(plan, 0, &PlannedPause::period);
  if (free != plan.end()) *free = {period, likely_steps, most_steps};
}

void Registry::hide(std::string_view bar) {
  const std::lock_guard lock(mutex_);
  captions_[key_of(NameKind::bar, bar)].hidden = true;
}

void Registry::set_source(Pass& pass, std::optional<double> source) {
  const std::lock_guard lock(mutex_);
  pass.base_sample.source = source;
}

void Registry::set_program(const ProgramSample& program) {
  const std::lock_guard lock(mutex_);
  program_ = program;
}

std::optional<ProgramSample> Registry::program() const {
  const std::lock_guard lock(mutex_);
  return program_;
}

void Registry::set_style(Pass& pass, bool leave, int divisor) {
  const std::lock_guard lock(mutex_);
  if (pass.base_sample.ended_at) return;
  captions_[pass.key].leave = leave;
  captions_[pass.key].divisor = divisor;
}

void Registry::set_deadline(Pass& pass, double seconds_from_now, bool runs_to_it) {
  const std::lock_guard lock(mutex_);
  if (pass.base_sample.ended_at || !std::isfinite(seconds_from_now)) return;
  captions_[pass.key].deadline = context_->now() + seconds_from_now;
  captions_[pass.key].runs_to_deadline = runs_to_it;
}

void Registry::set_label(Pass& pass, std::string_view label) {
  const std::lock_guard lock(mutex_);
  if (pass.base_sample.ended_at) return;
  Caption& caption = captions_[pass.key];
  caption.pass = pass.base_sample.pass;
  caption.label = label.substr(0, limits::name_bytes);
}

Captions Registry::captions() const {
  const std::lock_guard lock(mutex_);
  return captions_;
}

void Registry::name_gpu(std::string bus_id) {
  const std::lock_guard lock(mutex_);
  if (gpu_.empty()) gpu_ = std::move(bus_id);
}

std::string Registry::gpu() {
  const std::lock_guard lock(mutex_);
  return gpu_;
}

void Registry::suggest_total(Pass& pass, Count length) {
  const std::lock_guard lock(mutex_);
  PassSample& base_sample = pass.base_sample;
  if (base_sample.total || base_sample.source || base_sample.work == Work::queue) return;
  if (SolverState solver = base_sample.solver; solver.convergence.ends_the_work()) {
    if (!solver.convergence.limit)
      solver.convergence.limit = real(saturating_add(base_sample.initial, length));
    return update_solver(pass, solver);
  }
  if (pass.tally.count() == 0)
    base_sample.total = unless_endless(saturating_add(base_sample.initial, length));
}

void Registry::set_in_step(Pass& pass, bool is_in_step) {
  const std::lock_guard lock(mutex_);
  pass.base_sample.is_in_step = is_in_step;
}

void Registry::set_observed(Pass& pass) {
  const std::lock_guard lock(mutex_);
  pass.base_sample.is_observed = pass.base_sample.is_in_step = true;
}

void Registry::note_loss(Pass& pass, bool is_finite, Count steps_ago) {
  const std::lock_guard lock(mutex_);
  const Count count = saturating_add(pass.base_sample.initial, pass.tally.count());
  watches_loss_ = true;
  if (is_finite) bad_loss_.reset();
  // Before the first step, programs show a NaN or an infinity for a loss that they lack.
  if (!is_finite && !bad_loss_ && pass.tally.count() > 0)
    bad_loss_ = {pass.base_sample.pass, std::max<Count>(0, count - steps_ago)};
}

void Registry::add_trainer_times(const TrainerTimes& more) {
  const std::lock_guard lock(mutex_);
  const TrainerTimes before = trainer_times_.value_or(TrainerTimes{});
  trainer_times_ = {before.data + more.data, before.checkpoints + more.checkpoints};
}

void Registry::set_error(int rank, const RankError& error, std::string_view text) {
  const std::lock_guard lock(mutex_);
  if (error_) return;
  error_ = error;
  new_labels_.emplace_back(
      FaultRecord::key_of_error(rank),
      Label{NameKind::error, 0, std::string(text.substr(0, limits::name_bytes))});
}

}  // namespace rankbar::detail
