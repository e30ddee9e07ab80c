#include "runtime/presenter.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "alerts/time_limit.hpp"
#include "output/publishing.hpp"
#include "status/claims.hpp"
#include "status/hardware.hpp"
#include "status/summary.hpp"
#include "system/clock.hpp"
#include "text/state_names.hpp"

namespace rankbar::detail {
namespace {

void apply_captions(const Captions& captions, std::vector<BarStatus>& bars) {
  if (captions.empty()) return;
  const auto caption_of = [&](const BarStatus& bar) {
    const auto found = captions.find(key_of(Named::bar, bar.name));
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
  }
}

/// Takes out the rates and ETAs that nothing backs while the job stands still, or is not heard.
void withhold_forecasts(Status& status, const Snapshot& merged, const Coverage& coverage) {
  const JobRecord& job = coverage.heard ? *coverage.heard : job_in(merged);
  for (BarStatus& bar : status.bars) {
    if (coverage.heard && bar.quiet) bar.quiet = std::max(*bar.quiet, *job.live.quiet);
  }
  const bool stalled = at_standstill(job) && (coverage.complete || coverage.heard);
  if (stalled || *job.live.quiet >= std::max(shortest_standstill, 3 * *job.live.usual_gap)) {
    drop_rates(status.bars);
  }
  const bool unheard = !coverage.complete &&
                       status.age > std::max(shortest_standstill, *job_in(merged).live.timeout);
  if (stalled || unheard || stall_of(status) != nullptr) drop_etas(status.bars);
}

}  // namespace

Presenter::Presenter(const Setup& setup, LocalState& local, Exchange& exchange)
    : config_(setup.config),
      launch_(setup.launch),
      any_polled_(setup.any_polled && setup.has_thread),
      quiet_without_bars_(setup.quiet_without_bars),
      period_(launch_.rank == 0 ? std::clamp(config_.interval, 0.02, 0.2) : 86400),
      console_(setup.console),
      local_(local),
      exchange_(exchange),
      outputs_(console_),
      allocation_(config_.time_limit, launch_) {
  if (launch_.rank != 0) return;
  outputs_.add_configured(config_);
  if (setup.folder && setup.publishes) outputs_.add(publisher(setup.folder));
}

Status Presenter::compose(double now, const Snapshot& merged, const Coverage& coverage) {
  Status status;
  // Readers order runs by `time` less `elapsed`, so that moves only when the system's clock is set.
  if (const double start = unix_time() - now; std::abs(start - started_at_) > 0.5)
    started_at_ = start;
  status.time = started_at_ + now;
  status.elapsed = now;
  status.age = std::max(0.0, coverage.age);
  status.ranks = launch_.ranks;
  status.bars = summarize(merged, local_.labels, launch_.ranks);
  memory_.update(now, status.bars);
  apply_captions(local_.captions(), status.bars);
  status.alerts = alerts_;
  status.hardware = summarize_hardware(merged);
  status.name = config_.name;
  status.job = config_.job.value_or(launch_.job);
  status.period = publishing_period(config_, launch_, now);
  status.task = launch_.task;
  status.host = host_;
  status.pid = getpid();
  status.allocation = launch_.allocation;
  status.attempt = launch_.attempt;
  if (limit_) status.time_left = limit_->left;
  return status;
}

Status Presenter::status(double now) {
  const std::lock_guard lock(local_.mutex);
  if (last_) return *last_;
  Status status;
  exchange_.look(now, [&](const Snapshot& merged, const Coverage& coverage) {
    status = compose(now, merged, coverage);
    withhold_forecasts(status, merged, coverage);
  });
  return status;
}

void Presenter::advise(const Status& status, const Snapshot& merged, const Coverage& coverage) {
  constexpr double noticeably_old = 5;
  const bool unfinished =
      std::ranges::any_of(status.bars, [](auto& bar) { return !has_ended(bar.state); });
  if (any_polled_ && !coverage.all_share_a_directory && unfinished && !outputs_.empty() &&
      status.age > noticeably_old + 2 * config_.interval) {
    console_->warn(
        "polled",
        "progress is out of date, since below MPI_THREAD_MULTIPLE it travels only while the ranks "
        "count; "
        "ask MPI_Init_thread for that level, or set OMPI_MPI_THREAD_LEVEL=3 (Open MPI) or "
        "MPIR_CVAR_DEFAULT_THREAD_LEVEL=MPI_THREAD_MULTIPLE (MPICH)");
  }
  for (const auto& [key, bar] : merged.of<BarRecord>()) {
    const PassRecord::Peaks& peaks = bar.value.latest.peaks;
    if (*peaks.work == *peaks.least_work || !local_.labels.contains(key)) continue;
    console_->warn(
        "work",
        fmt::format(
            R"(the ranks give "{}" different kinds of work, so it is shown as {}; give all the same)",
            local_.labels.at(key).text, name_of(static_cast<Work>(*peaks.work))));
  }
  if (merged.of<BarRecord>().size() >= limits::bar_names ||
      merged.of<MetricRecord>().size() >= limits::metrics) {
    console_->warn("names", fmt::format("a job has at most {} bar names and {} counters and "
                                        "gauges; further ones are not counted",
                                        limits::bar_names, limits::metrics));
  }
}

void Presenter::watch(Status& status, const Snapshot& merged, const Coverage& coverage, bool last) {
  std::vector<Finding> findings = find_all(
      {merged, local_.labels, local_.locations, launch_.ranks, config_.stall_after}, coverage);
  const Captions captions = local_.captions();
  std::erase_if(findings, [&](const Finding& finding) {
    return captions.contains(finding.subject) && captions.at(finding.subject).hidden;
  });
  // A stall neither raises this alert nor clears it.
  const bool raised = std::ranges::count(alerts_, "time_limit", &Alert::kind) > 0;
  if (!raised) withhold_forecasts(status, merged, coverage);
  if (limit_ && !last) {
    const auto late = find_time_limit(status.bars, limit_->used, limit_->left);
    if (late) findings.push_back(*late);
  }
  status.alerts = alerts_ =
      alert_tracker_.update(status.elapsed, std::move(findings), local_.locations, last);
}

State Presenter::ending(State last, const Status& status, const Snapshot& merged) const {
  if (last != State::done) return last;
  // The other ranks may hear of none but themselves.
  return final_state(job_in(merged), status.bars, launch_.rank == 0 ? launch_.ranks : 0);
}

void Presenter::present(double now, std::optional<State> last) {
  if (launch_.rank != 0 && !last) return;
  Status status;
  {
    const std::lock_guard lock(local_.mutex);
    if (last_ && last_->state == last) return;
    if (launch_.rank == 0) limit_ = allocation_.limit(now);
    exchange_.look(now, [&](const Snapshot& merged, const Coverage& coverage) {
      status = compose(now, merged, coverage);
      if (launch_.rank == 0) {
        watch(status, merged, coverage, last.has_value());
        advise(status, merged, coverage);
      }
      withhold_forecasts(status, merged, coverage);
      if (last) status.state = ending(*last, status, merged);
    });
    if (last) {
      mark_stale(status.bars);
      last_ = status;
    }
  }
  // A job that has only ever had hidden bars was not asked to say anything.
  has_shown_a_bar_ = has_shown_a_bar_ || !status.bars.empty();
  const auto is_hidden = [](const auto& caption) { return caption.second.hidden; };
  if (has_shown_a_bar_ ||
      !(quiet_without_bars_ || std::ranges::any_of(local_.captions(), is_hidden)))
    outputs_.show(std::move(status));
}

}  // namespace rankbar::detail
