#include "status/status_builder.hpp"

#include <algorithm>

#include "alerts/time_limit.hpp"
#include "record/pass_totals.hpp"
#include "status/earlier_run.hpp"
#include "status/epochs.hpp"
#include "status/solver.hpp"
#include "status/summary.hpp"
#include "status/validity.hpp"

namespace rankbar::detail {
namespace {

void apply_deadline(const Caption& caption, double now, BarStatus& bar) {
  if (!caption.deadline || bar.state != State::running || (!bar.eta && !caption.runs_to_deadline))
    return;
  const double left = std::max(0.0, *caption.deadline - now);
  for (std::optional<double>* time : {&bar.eta, &bar.eta_low, &bar.eta_high})
    *time = std::min(time->value_or(left), left);
}

void apply_captions(const Captions& captions, double now, std::vector<BarStatus>& bars) {
  if (captions.empty()) return;
  const auto caption_of = [&](const BarStatus& bar) {
    const auto found = captions.find(key_of(NameKind::bar, bar.name));
    return found == captions.end() ? Caption{} : found->second;
  };
  std::erase_if(bars, [&](const BarStatus& bar) {
    const Caption caption = caption_of(bar);
    return caption.hidden ||
           (!caption.leave && (bar.state == State::done || bar.state == State::idle));
  });
  for (BarStatus& bar : bars) {
    Caption caption = caption_of(bar);
    if (caption.pass == bar.pass) bar.label = std::move(caption.label);
    if (!caption.leave) bar.previous.reset();
    bar.divisor = caption.divisor;
    apply_solver_state(caption.solver, bar);
    apply_deadline(caption, now, bar);
  }
}

/// Steps that one rank prints, or is seen to take with the others, are those of all.
void let_some_ranks_stand_for_all(Status& status, const Snapshot& merged) {
  constexpr double longest_burst = 0.25;  // lines that come together say nothing about speed
  const bool is_wrapped = job_in(merged).program.counts.ranks > 0;
  for (BarStatus& bar : status.bars) {
    if (is_wrapped) bar.printed = bar.unit != mpi_calls_unit;
    if (bar.printed && (bar.elapsed < longest_burst || bar.rate == 0)) bar.rate.reset();
    const PassRecord& pass = value_in<BarRecord>(merged, key_of(NameKind::bar, bar.name)).latest;
    if (bar.work != Work::lockstep || !(is_wrapped || pass.peaks.is_in_step)) continue;
    if (bar.finished == bar.ranks) bar.finished = status.ranks;
    bar.ranks = status.ranks;
  }
}

/// Nothing for a job that was resumed or that works to a deadline: its course is its own.
std::optional<JobProgress> job_progress(const std::vector<BarStatus>& bars,
                                        const StatusBuilder::Input& input) {
  JobProgress job;
  for (const BarStatus& bar : bars) {
    const Key key = key_of(NameKind::bar, bar.name);
    const PassRecord& pass = value_in<BarRecord>(input.view.merged, key).latest;
    const auto caption = input.captions.find(key);
    const bool has_caption = caption != input.captions.end();
    if (has_caption && caption->second.hidden) continue;
    const bool has_resumed =
        *pass.peaks.initial > 0 && bar.pass == 1 && !(has_caption && caption->second.starts_fresh);
    if (has_resumed || (has_caption && caption->second.deadline)) return std::nullopt;
    job[bar.name] =
        progress_in(bar, pass, has_caption ? caption->second.solver.convergence : Convergence{});
  }
  return job;
}

}  // namespace

Captions with_hidden_bars(Captions captions, const Snapshot& merged, int rank) {
  for (const auto& [key, bar] : merged.of<BarRecord>()) {
    // The other ranks may not know whether some rank shows the bar.
    const bool may_be_shown = rank != 0 && static_cast<Shown>(*bar.value.shown) == Shown::no;
    if (is_hidden(bar.value) && !may_be_shown) captions[key].hidden = true;
  }
  return captions;
}

void StatusBuilder::use_earlier_run(Status& status, const Input& input) {
  status.eta = status.eta_low = status.eta_high = std::nullopt;
  is_in_known_pause_ = false;
  const auto expected =
      input.expect ? input.expect(job_progress(status.bars, input)) : std::nullopt;
  if (!expected) return;
  apply_expectation(*expected, status);
  if (status.eta && !status.earlier_run) status.earlier_run.emplace();  // the caller says which
  const double standstill = standstill_in(job_in(input.view.merged));
  is_in_known_pause_ = !input.stall_after && input.view.coverage.complete && standstill > 0 &&
                       standstill < 2 * expected->pause;
}

/// Removes the rates and ETAs that nothing backs while the job stands still, or is not heard.
void StatusBuilder::withhold_forecasts(Status& status, const JobView& view) const {
  const Snapshot& merged = view.merged;
  const Coverage& coverage = view.coverage;
  const JobRecord& job = coverage.heard ? *coverage.heard : job_in(merged);
  for (BarStatus& bar : status.bars) {
    if (coverage.heard && bar.quiet) bar.quiet = std::max(*bar.quiet, *job.live.quiet);
  }
  const bool stalled = at_standstill(job) && (coverage.complete || coverage.heard);
  const bool stalled_in_mpi = job.counts.running == 0 && stall_of(status) != nullptr;
  if (stalled || stalled_in_mpi || rate_is_outdated(job)) drop_rates(status.bars);
  const bool unheard = !coverage.complete &&
                       status.age > std::max(shortest_standstill, *job_in(merged).live.timeout);
  if ((stalled && !is_in_known_pause_) || unheard || !coverage.silent.empty() ||
      stall_of(status) != nullptr)
    drop_etas(status);
}

void StatusBuilder::update_alerts(Status& status, const Input& input, Mode mode) {
  std::vector<Finding> findings =
      find_all({input.view.merged, input.labels, input.locations, status.ranks, input.stall_after},
               input.view.coverage);
  std::erase_if(findings, [&](const Finding& finding) {
    const auto caption = input.captions.find(finding.subject);
    // One view cannot show that a rank stays slow.
    return (caption != input.captions.end() && caption->second.hidden) ||
           (mode == Mode::once && finding.kind == AlertKind::slow) ||
           (is_in_known_pause_ && finding.kind == AlertKind::stalled && finding.subject == 0);
  });
  for (const BarStatus& bar : status.bars) {
    const auto caption = input.captions.find(key_of(NameKind::bar, bar.name));
    if (caption == input.captions.end()) continue;
    if (auto found = find_divergence(bar.name, caption->second.solver))
      findings.push_back(*std::move(found));
  }
  if (input.diagnose) input.diagnose(findings);
  // While it is being found out why some rank is not heard, a job that has stalled is not over it.
  const bool still_stands =
      !input.view.coverage.complete && at_standstill(job_in(input.view.merged));
  if (findings.empty() && still_stands && mode == Mode::update_alerts &&
      stall_of(status) != nullptr)
    return;
  // A stall neither raises the `time_limit` alert nor clears it.
  if (std::ranges::count(alerts_, name_of(AlertKind::time_limit), &Alert::kind) == 0)
    withhold_forecasts(status, input.view);
  if (input.limit && mode == Mode::update_alerts) {
    // How far a pass gets does not follow from an ETA that a deadline has cut.
    std::vector<BarStatus> last;
    if (const BarStatus* bar = last_to_end(status.bars)) {
      const auto caption = input.captions.find(key_of(NameKind::bar, bar->name));
      last.push_back(*bar);
      if (caption != input.captions.end() && caption->second.deadline) last[0].fraction.reset();
    }
    const auto late =
        status.eta && std::ranges::none_of(
                          last, [](const BarStatus& bar) { return bar.target.has_value(); })
            ? find_time_limit_of_job(status, input.limit->used, input.limit->left)
            : find_time_limit(last, input.limit->used, input.limit->left);
    if (late) findings.push_back(*late);
  }
  status.alerts = alerts_ = tracker_.update(status.elapsed, std::move(findings), input.locations,
                                            mode != Mode::update_alerts);
}

Status StatusBuilder::build(Status status, const Input& input, Mode mode) {
  status.age = std::max(0.0, input.view.coverage.age);
  status.bars = summarize(input.view.merged, input.labels, status.ranks);
  if (mode != Mode::once) memory_.update(status.elapsed, status.bars);
  use_earlier_run(status, input);
  apply_captions(input.captions, status.elapsed, status.bars);
  if (!status.eta) add_eta_of_all_epochs(status);
  const ProgramRecord& program = job_in(input.view.merged).program;
  let_some_ranks_stand_for_all(status, input.view.merged);
  status.exit_code = program.exit_code(status.ranks);
  if (status.exit_code > 0) drop_etas(status);  // the job can no longer reach its end
  status.hardware = summarize_hardware(input.view.merged);
  status.alerts = alerts_;
  if (mode != Mode::keep_alerts) update_alerts(status, input, mode);
  withhold_forecasts(status, input.view);
  return status;
}

}  // namespace rankbar::detail
