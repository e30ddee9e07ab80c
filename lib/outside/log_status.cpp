#include "outside/log_status.hpp"

#include <algorithm>
#include <cmath>

#include "alerts/finding.hpp"
#include "os/format.hpp"
#include "os/process.hpp"
#include "outside/replay.hpp"
#include "record/numbers.hpp"
#include "status/validity.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {

namespace {

using detail::duration_text;
using detail::real;

/// When the run began to work. A file that is older than its job may hold an earlier run too.
std::optional<double> start_of_work(const LogFile& log, const Surroundings& around,
                                    const Progress& progress) {
  const auto [modified_at, born_at] = log.times();
  const std::optional<double> known =
      around.process_started_at ? around.process_started_at : around.job_started_at;
  const bool is_older = born_at == 0 || born_at < known.value_or(0) - 60;
  if (progress.pass > 1 || (is_older && log.reader().run()->rules().banners.empty()))
    return std::nullopt;
  if (const auto own = start_by_own_date(log);
      own && *own >= known.value_or(born_at) - 2 && born_at > 0)
    return own;
  if (log.reader().state().runs > 1 && !around.process_started_at) return std::nullopt;
  // Without a process or a job, only the looks show that the file is no copy.
  if (!known && (born_at == 0 || modified_at - born_at < 2 || log.looks().marks().size() > 2))
    return std::nullopt;
  return around.process_started_at ? known : std::max(born_at, known.value_or(0));
}

/// Where the run stood when, and the time of the file's last write on the same clock.
struct Timeline {
  std::vector<Mark> marks;
  double written_at = 0;
  double longest_gap = 0;  // between two outputs
};

Timeline timeline_of(const LogFile& log, const Surroundings& around, const Progress& progress) {
  const ProgressReader& run = *log.reader().run();
  const ProgressReader::State& state = run.state();
  Timeline own{run.marks(), state.clock.seconds().value_or(0), state.steps.longest_gap()};
  Timeline seen{log.looks().marks(), log.times().modified_at};
  // A clock that is printed seldom is used only while it is not far behind.
  const bool is_own_current =
      own.marks.size() > 1 &&
      2 * (progress.count() - own.marks.back().count) <= progress.count() - own.marks.front().count;
  if (is_own_current) {
    const Mark& first = own.marks.front();
    const Mark last = own.marks.back();
    if (progress.count() > last.count && last.count > first.count) {
      const double more = real(progress.count() - last.count) * (last.seconds - first.seconds) /
                          real(last.count - first.count);
      own.written_at = std::max(own.written_at, last.seconds + more);
    }
    return own;
  }
  const std::optional<double> start = start_of_work(log, around, progress);
  if (start && !seen.marks.empty() && *start < seen.marks.front().seconds && progress.moves > 0) {
    // The first position may be the first step's, or that of a checkpoint.
    const double position =
        progress.has_resumed ? progress.first - progress.last_rise : progress.origin;
    const auto count = progress.is_time
                           ? std::max<std::int64_t>(0, progress.count() - progress.moves - 1)
                           : detail::to_count(position);
    seen.marks.insert(seen.marks.begin(), {*start, position, count});
  }
  return seen;
}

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
      progress.end && (progress.position >= progress.end ||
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

std::optional<double> start_by_own_date(const LogFile& log) {
  const ProgressReader* run = log.reader().run();
  const std::optional<double> local =
      run != nullptr ? run->state().clock.started_at() : std::nullopt;
  if (!local) return std::nullopt;
  const double start = *local - static_cast<double>(detail::utc_offset());
  return start <= log.times().modified_at + 2 ? std::optional(start) : std::nullopt;
}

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
    progress.convergence.residual =
        mark.residual ? std::optional(*mark.residual * progress.convergence.target.value_or(1))
                      : std::nullopt;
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

Status status_of_log(const LogFile& log, const Surroundings& around) {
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
    bring_up_to_now(status, bar, silence, usual);
  } else {
    bar.quiet.reset();
    // The marks may begin late in the run.
    if (progress.pass == 1 && !progress.has_resumed && status.elapsed > bar.elapsed) {
      bar.elapsed = status.elapsed;
      if (status.state != State::stale && bar.count > 0) bar.rate = real(bar.count) / bar.elapsed;
    }
  }
  if (progress.diverged_at && !log.guess())
    status.alerts.push_back({name_of(detail::AlertKind::diverged),
                             {},
                             {},
                             detail::divergence_of(bar.name, *progress.diverged_at).text,
                             2});
  status.steps = steps_of(log.reader(), status);
  if (progress.lines > 0 || progress.end || progress.convergence.ends_the_work())
    status.bars.push_back(std::move(bar));
  return status;
}

}  // namespace rankbar::cli
