#include "job/presenter.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "estimate/summary.hpp"
#include "status/words.hpp"
#include "system/clock.hpp"

namespace rankbar::detail {

Presenter::Presenter(const Config& config, std::shared_ptr<Console> console, int rank, int ranks,
                     bool any_polled, Desk& desk, Exchange& exchange)
    : name_(config.name),
      rank_(rank),
      ranks_(ranks),
      any_polled_(any_polled),
      interval_(config.interval),
      period_(rank == 0 ? std::clamp(config.interval, 0.02, 0.2) : 86400),
      console_(std::move(console)),
      desk_(desk),
      exchange_(exchange),
      outlets_(console_) {
  if (rank == 0) outlets_.add_configured(config);
}

Status Presenter::compose(double now, const Sheet& merged, const Coverage& coverage) const {
  Status status;
  status.time = unix_time();
  status.elapsed = now;
  status.age = std::max(0.0, coverage.age);
  status.ranks = ranks_;
  status.bars = summarize(merged, desk_.labels, ranks_);
  status.alerts = alerts_;
  status.name = name_;
  return status;
}

Status Presenter::status(double now) {
  const std::lock_guard lock(desk_.mutex);
  if (last_) return *last_;
  Status status;
  exchange_.look(now, [&](const Sheet& merged, const Coverage& coverage) {
    status = compose(now, merged, coverage);
  });
  return status;
}

void Presenter::advise(const Status& status, const Sheet& merged) {
  constexpr double noticeably_old = 5;
  const bool unfinished =
      std::ranges::any_of(status.bars, [](auto& bar) { return !has_ended(bar.state); });
  if (any_polled_ && unfinished && !outlets_.empty() &&
      status.age > noticeably_old + 2 * interval_) {
    console_->warn(
        "polled",
        "progress is out of date, since below MPI_THREAD_MULTIPLE it travels only while the ranks "
        "count; "
        "ask MPI_Init_thread for that level, or set OMPI_MPI_THREAD_LEVEL=3 (Open MPI) or "
        "MPIR_CVAR_DEFAULT_THREAD_LEVEL=MPI_THREAD_MULTIPLE (MPICH)");
  }
  for (const auto& [key, bar] : merged.of<BarRecord>()) {
    const PassRecord::Peaks& peaks = bar.value.latest.peaks;
    if (*peaks.work == *peaks.least_work || !desk_.labels.contains(key)) continue;
    console_->warn(
        "work",
        fmt::format(
            R"(the ranks give "{}" different kinds of work, so it is shown as {}; give all the same)",
            desk_.labels.at(key).text, name_of(static_cast<Work>(*peaks.work))));
  }
  if (merged.of<BarRecord>().size() >= limits::bar_names ||
      merged.of<MetricRecord>().size() >= limits::metrics) {
    console_->warn("names", fmt::format("a job has at most {} bar names and {} counters and "
                                        "gauges; further ones are not counted",
                                        limits::bar_names, limits::metrics));
  }
}

void Presenter::present(double now, std::optional<State> last) {
  if (rank_ != 0 && !last) return;
  Status status;
  {
    const std::lock_guard lock(desk_.mutex);
    if (last_ && last_->state == last) return;
    exchange_.look(now, [&](const Sheet& merged, const Coverage& coverage) {
      if (rank_ == 0) {
        const Evidence evidence{merged, desk_.labels, desk_.roster, ranks_};
        alerts_ = watch_.update(now, find_all(evidence, coverage), desk_.roster, last.has_value());
      }
      status = compose(now, merged, coverage);
      if (rank_ == 0) advise(status, merged);
      const bool failed = job_in(merged).counts.failed > 0 ||
                          std::ranges::count(status.bars, State::failed, &BarStatus::state) > 0;
      if (last) status.state = last == State::done && failed ? State::failed : *last;
    });
    if (last) {
      // Nothing will be heard of a bar that is still running.
      for (BarStatus& bar : status.bars) {
        if (bar.state != State::running) continue;
        bar.state = State::stale;
        bar.eta = bar.eta_low = bar.eta_high = bar.rate = std::nullopt;
      }
      last_ = status;
    }
  }
  outlets_.show(std::move(status));
}

}  // namespace rankbar::detail
