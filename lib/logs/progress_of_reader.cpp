// How a ProgressReader puts together what it has read, what the input says and what the user gave.

#include "logs/dates.hpp"
#include "logs/progress_reader.hpp"

namespace rankbar::cli {
namespace {

/// For a time that comes with steps, where the steps are what ends the run.
void count_steps_instead(Progress& progress, std::optional<double> last_step) {
  const double steps = detail::real(progress.count());
  progress.first = std::max(0.0, steps - detail::real(progress.moves));
  if (progress.position) progress.position = steps;
  progress.end = last_step;
  progress.is_time = false;
  progress.last_rise = 1;
  progress.origin = 0;
}

}  // namespace

Facts ProgressReader::facts() const {
  return plan_ ? state_.facts.before(plan_->facts) : state_.facts;
}

const InputPlan::Run* ProgressReader::planned_run() const {
  if (!plan_ || state_.is_off_plan || state_.run >= plan_->runs.size()) return nullptr;
  return &plan_->runs[state_.run];
}

void ProgressReader::add_end(Progress& progress, const Facts& facts) const {
  std::optional<double> start = facts[Group::start];
  std::optional<double> end = facts[Group::end];
  if (has_dates_) {
    progress.calendar = calendar_in(facts);
    if (!start) start = date_from_parts(facts, Group::start_year);
    if (!start && progress.position) start = progress.first;
    if (!end && start) end = date_after_run(*start, facts);
    if (!end) end = date_from_parts(facts, Group::end_year);
    progress.has_resumed = false;
  }
  progress.origin = progress.is_time ? start.value_or(0) : 0;
  if (end && facts[Group::end_divisor] > 0)
    end = progress.origin + (*end - progress.origin) / *facts[Group::end_divisor];
  if (end && state_.epoch)
    end = facts[Group::epochs] ? std::optional(*end * *facts[Group::epochs]) : std::nullopt;
  if (const auto more = facts[Group::more_steps])
    end = *more + std::max(0.0, progress.first - std::max(1.0, progress.last_rise));
  if (!end) end = state_.end_of_runs;
  if (!end && !progress.position && planned_run() != nullptr && !plan_->runs[0].starts_anew)
    end = plan_->steps_from(0, 0);
  if (given_.end) end = *given_.end + (has_dates_ ? progress.origin : 0);
  progress.end = progress.is_time && end <= progress.origin ? std::nullopt : end;

  // Such a run ends at a time or at a step, whichever comes first.
  const std::optional<double> last_step = facts[Group::end_step];
  if (!progress.is_time || !(last_step > 0) || given_.end) return;
  const double by_time = progress.end ? (progress.position.value_or(0) - progress.origin) /
                                            (*progress.end - progress.origin)
                                      : 0;
  if (detail::real(progress.count()) / *last_step >= by_time)
    count_steps_instead(progress, last_step);
}

void ProgressReader::add_convergence(Progress& progress, const Facts& facts) const {
  Criteria criteria = state_.criteria;
  if (plan_) criteria.add_targets_of(plan_->criteria);
  Convergence& own = progress.convergence = criteria.worst();
  own.limit = given_.limit ? given_.limit : facts[Group::limit];
  if (const InputPlan::Run* run = planned_run(); !own.limit && run && run->convergence.limit)
    own.limit = progress.first + *run->convergence.limit;
  if (facts[Group::runs_to_limit]) {
    if (!progress.end) progress.end = own.limit;
    own = {};
  } else if (own.target && progress.end) {
    // A steady flow solver calls its iterations times, and its limit the end.
    const double each = progress.is_time && progress.last_rise > 0 ? progress.last_rise : 1;
    own.limit = own.limit.value_or(std::round(*progress.end / each));
    if (progress.is_time && progress.position)
      progress.step = std::round(*progress.position / each);
    if (progress.is_time) count_steps_instead(progress, std::nullopt);
    progress.end.reset();
  }

  if (!state_.inner) return;
  const InnerProgress inner{
      *state_.inner,
      {state_.inner_residual, facts[Group::inner_target], facts[Group::inner_limit]}};
  const std::optional<double> steps = progress.end ? progress.end : own.limit;
  const bool has_steps = progress.position > 1 || (steps ? progress.is_time || *steps > 1
                                                         : facts[Group::has_steps].has_value());
  if (has_steps) {
    progress.inner = inner;
    for (const Mark& mark : state_.iterations.marks())
      progress.inner_descent.note(mark.position, {mark.residual, inner.convergence.target});
    return;
  }
  progress = {.position = inner.count,
              .moves = detail::to_count(inner.count),
              .lines = progress.lines,
              .last_rise = 1,
              .convergence = inner.convergence,
              .is_inner = true};
}

Progress ProgressReader::progress() const {
  Progress progress = state_.positions.progress();
  progress.step = state_.step;
  const Facts known = facts();
  add_end(progress, known);
  add_convergence(progress, known);
  if (plan_ && !state_.is_off_plan && !given_.end && plan_->stages() > 1) {
    const bool is_between_runs = state_.run > 0 && !state_.run_has_started;
    progress.stage = plan_->stage_of(state_.run - (is_between_runs ? 1 : 0));
    progress.stages = plan_->stages();
  }
  progress.ending = state_.ending;
  progress.diverged_at = state_.diverged_at;
  progress.converged = state_.converged;
  if (known[Group::runs_to_limit]) progress.converged.reset();
  if (state_.ending == Ending::complete && !progress.converged)
    progress.converged = has_converged(progress.convergence, progress.position.value_or(0));
  return progress;
}

std::vector<Mark> ProgressReader::marks() const {
  const Progress shown = progress();
  std::vector<Mark> marks = (shown.is_inner ? state_.iterations : state_.steps).marks();
  const bool was_time = state_.positions.progress().is_time;
  for (Mark& mark : marks) {
    if (shown.is_inner && mark.residual) *mark.residual /= shown.convergence.target.value_or(1);
    if (shown.is_inner || shown.is_time || !was_time) continue;
    if (!state_.step) mark.count += shown.count() - state_.positions.progress().count();
    mark.position = detail::real(mark.count);
  }
  return marks;
}

}  // namespace rankbar::cli
