#include "outside/log_status.hpp"

#include <algorithm>
#include <cmath>

#include "alerts/finding.hpp"
#include "os/format.hpp"
#include "os/process.hpp"
#include "outside/replay.hpp"
#include "outside/siblings.hpp"
#include "record/numbers.hpp"
#include "status/validity.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {

namespace {

using detail::duration_text;
using detail::real;

/// For how long a healthy program may write nothing. Nothing if its pace is not known.
std::optional<double> usual_silence(const LogFile& log, const Timeline& timeline,
                                    const Progress& progress) {
  if (timeline.marks.size() < 2) return std::nullopt;
  const double span = timeline.marks.back().seconds - timeline.marks.front().seconds;
  const double to_fill_buffer = span * real(log.bytes_in_buffer()) / real(log.size());
  return std::max({timeline.longest_gap, span / real(std::max<std::int64_t>(1, progress.moves)),
                   to_fill_buffer});
}

/// The state of a run, and what has ended it.
std::pair<State, std::string> outcome_of(const LogFile& log, const Progress& progress,
                                         const Surroundings& around, bool is_long_silent) {
  const ProgressReader* run = log.reader().run();
  const std::string own_words(log.reader().state().last_words.view());
  const std::string& last_words = own_words.empty() || around.last_words == detail::time_limit_cause
                                      ? around.last_words
                                      : own_words;
  if (progress.ending == Ending::stopped && around.is_alive != true) return {State::stopped, ""};
  if (progress.ending == Ending::complete) {
    const bool is_cut_short = progress.is_far_from_the_end() && !progress.converged;
    return {is_cut_short ? State::stopped : State::done, ""};
  }
  if (around.is_alive == true) return {State::running, ""};
  if (progress.ending == Ending::failed && run != nullptr)
    return {State::failed, std::string(run->state().failure.view())};
  if (!last_words.empty()) return {State::failed, last_words};
  const bool is_at_its_end =
      progress.end && ((progress.position >= progress.end &&
                        progress.position <= *progress.end + progress.last_rise) ||
                       (progress.is_within_a_step_of_the_end() && is_long_silent));
  if (is_at_its_end || around.has_ended_well) return {State::done, ""};
  if (around.is_alive == false || is_long_silent) return {State::stale, "the log just stops"};
  return {State::running, ""};
}

State state_of(Ending ending) {
  constexpr std::array states{State::stale, State::done, State::stopped, State::failed};
  return states.at(static_cast<std::size_t>(ending));
}

std::vector<Step> steps_of(const OutputReader& reader, const Status& status) {
  const OutputReader::State& state = reader.state();
  std::vector<Step> steps;
  for (std::int64_t run = std::max<std::int64_t>(1, state.runs - std::ssize(state.earlier_runs));
       run < state.runs; ++run) {
    const auto& [name, ending, elapsed] =
        state.earlier_runs.at(static_cast<std::size_t>(run - 1) % state.earlier_runs.size());
    steps.push_back(
        {std::string(name.view()), state_of(ending), std::nullopt, elapsed.value_or(0)});
  }
  steps.push_back({reader.name_of_run(), status.state, std::nullopt, status.elapsed});
  return steps;
}

/// The bar is as of the last write. A program that has been silent for unusually long has no ETA.
void bring_up_to_now(Status& status, BarStatus& bar, double silence, std::optional<double> usual) {
  constexpr double shortest_silence = 120;
  bar.quiet = silence;
  for (std::optional<double>* time : {&bar.eta, &bar.eta_low, &bar.eta_high, &bar.at_most}) {
    if (*time) *time = std::max(**time - std::min(silence, usual.value_or(0)), **time / 10);
  }
  if (!usual || silence < std::max(shortest_silence, 3 * *usual)) return;
  bar.rate = bar.eta = bar.eta_low = bar.eta_high = bar.at_most = std::nullopt;
  if (!bar.guessed.empty()) return;
  status.alerts.push_back({name_of(detail::AlertKind::quiet),
                           {},
                           {},
                           detail::format_text("no output for {}; the longest gap so far was {}",
                                               duration_text(silence), duration_text(*usual)),
                           1});
}

}  // namespace

std::vector<Status> history_of_log(const LogFile& log, const Status& latest) {
  if (latest.bars.empty()) return {};
  Progress progress = log.progress();
  const Timeline timeline = timeline_of(log, {}, progress);
  std::vector<Status> history;
  std::vector<Mark> so_far;
  progress.inner.reset();
  for (const Mark& mark : timeline.marks) {
    so_far.push_back(mark);
    progress.position = mark.position;
    progress.step = real(mark.count);
    progress.convergence.residual = mark.absolute_residual(progress.convergence.target);
    const double ago = std::min(
        latest.elapsed, timeline.written_at - mark.seconds + latest.bars[0].quiet.value_or(0));
    Status& status = history.emplace_back();
    status.time = latest.time - ago;
    status.elapsed = latest.elapsed - ago;
    status.read_from = latest.read_from;
    BarStatus& bar =
        status.bars.emplace_back(replayed_bar(progress, so_far, mark.seconds, State::running));
    std::tie(bar.name, bar.unit) = std::tie(latest.bars[0].name, latest.bars[0].unit);
  }
  return history;
}

Status status_of_log(const LogFile& log, const Surroundings& around, const LogFile* sibling) {
  constexpr double surely_over = 6 * 3600;
  const Progress progress = log.progress();
  const ProgressReader* run = log.reader().run();
  const Timeline timeline = run != nullptr ? timeline_of(log, around, progress) : Timeline{};
  const std::optional<double> usual = usual_silence(log, timeline, progress);
  const double silence = std::max(0.0, around.now - log.times().modified_at);

  Status status;
  status.time = around.now;
  status.read_from = log.path();
  std::tie(status.state, status.cause) =
      outcome_of(log, progress, around, silence > std::max(surely_over, 20 * usual.value_or(0)));
  if (run == nullptr) return status;
  if (!log.guess() && !log.options().match) status.program = run->rules().name;

  BarStatus bar = replayed_bar(progress, timeline.marks, timeline.written_at, status.state);
  bar.name = log.options().name.value_or(run->rules().name);
  bar.unit = log.options().unit.value_or(run->rules().unit);
  bar.label = label_of(progress, bar.name);
  if (log.guess()) bar.guessed = log.guess()->pattern;
  status.elapsed = std::max(bar.elapsed, run->state().clock.elapsed().value_or(0));
  if (status.state == State::running) {
    if (status.elapsed > 0) status.elapsed += silence;
    if (sibling != nullptr && draw_on_sibling(*sibling, progress, timeline, bar))
      status.sibling = sibling->path();
    bring_up_to_now(status, bar, silence, usual);
  } else {
    bar.quiet.reset();
    // The marks may begin late in the run.
    if (progress.pass == 1 && !progress.has_resumed && status.elapsed > bar.elapsed) {
      bar.elapsed = status.elapsed;
      if (status.state != State::stale && bar.count > 0) bar.rate = real(bar.count) / bar.elapsed;
    }
  }
  detail::SolverState solver;
  for (const Mark& mark : timeline.marks) solver.descent.note(real(mark.count), {mark.residual, 1});
  solver.update(real(progress.count()), progress.solver());
  if (const auto found = log.guess() ? std::nullopt : detail::find_divergence(bar.name, solver))
    status.alerts.push_back({name_of(found->kind), {}, {}, found->text, 2});
  status.steps = steps_of(log.reader(), status);
  // Some logs state the length, while the steps go to another file.
  const bool may_be_starting = status.state == State::running &&
                               around.now < around.job_started_at.value_or(around.now) + 600;
  if (progress.lines > 0 ||
      ((progress.end || progress.convergence.ends_the_work()) &&
       (may_be_starting || progress.ending != Ending::none || !around.job_started_at)))
    status.bars.push_back(std::move(bar));
  return status;
}

}  // namespace rankbar::cli
