#include "cli/report/report.hpp"

#include <algorithm>
#include <span>

#include "alerts/time_limit.hpp"
#include "os/format.hpp"
#include "output/output.hpp"
#include "record/numbers.hpp"
#include "status/validity.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

using namespace detail;

void add_loss(Loss& sum, const Loss& loss, bool ranks_are_the_same) {
  sum.core_seconds += loss.core_seconds;
  for (const auto& [host, seconds] : loss.hosts) sum.hosts[host] += seconds;
  if (!ranks_are_the_same) return;
  for (const Straggler& one : loss.ranks) {
    const auto same = std::ranges::find_if(sum.ranks, [&](const Straggler& other) {
      return other.rank == one.rank && other.host == one.host;
    });
    if (same == sum.ranks.end()) {
      sum.ranks.push_back(one);
    } else {
      same->core_seconds += one.core_seconds;
    }
  }
  std::ranges::sort(sum.ranks, std::greater{}, &Straggler::core_seconds);
}

/// An array's bars and phases are given as the mean over its tasks.
void add_time_use(Report& report) {
  const Status& now = report.history.now;
  const double tasks = now.tasks ? std::max(1, now.ranks - now.tasks->not_started) : 1;
  std::map<std::string, double> seconds;
  for (const RunHistory& run : report.history.runs) {
    const Status& last = run.back();
    const std::optional<TimeUse>& use = last.time_use;
    for (const BarStatus& bar : last.bars) {
      if (bar.pass == 1 && !(use && use->bars.contains(bar.name)))
        seconds[bar.name] += bar.elapsed / tasks;
    }
    if (!use) continue;
    report.core_seconds = report.core_seconds.value_or(0) + real(use->cores) * last.elapsed;
    for (const auto& [name, time] : use->bars) seconds[name] += time / tasks;
    for (const auto& [name, time] : use->phases) report.phases[name] += time / tasks;
    for (const auto& [kind, loss] : use->losses) add_loss(report.losses[kind], loss, !now.tasks);
  }
  std::map<std::string, std::size_t> places;  // several runs may have a bar of the same name
  for (const BarStatus& bar : now.bars) {
    const auto [place, is_new] = places.try_emplace(bar.name, report.bars.size());
    if (is_new) report.bars.push_back({bar.name, std::nullopt, std::nullopt});
    report.bars[place->second].last = bar;
  }
  for (const auto& [name, time] : seconds) {
    const auto [place, is_new] = places.try_emplace(name, report.bars.size());
    if (is_new) report.bars.push_back({name, std::nullopt, std::nullopt});
    report.bars[place->second].seconds = time;
  }
}

void add_alerts(Report& report, const RunHistory& run) {
  // Ids alone are not enough, since the command numbers those that it finds in the ranks' files.
  std::map<std::pair<std::int64_t, std::string>, std::size_t> open;
  for (const Status& status : run) {
    const double time = std::max(0.0, status.time - report.start);
    auto before = std::exchange(open, {});
    for (const Alert& alert : status.alerts) {
      auto known = before.extract({alert.id, alert.kind});
      const std::size_t place = known ? known.mapped() : report.alerts.size();
      if (!known) {
        const bool saw_it_come = status.elapsed > run.front().elapsed;
        report.alerts.push_back({alert, saw_it_come ? std::optional(time) : std::nullopt, {}});
      }
      Alert& kept = report.alerts[place].alert;
      kept.text = alert.text;
      if (!alert.stacks.empty()) kept.stacks = alert.stacks;
      if (report.history.now.tasks && status.task)
        kept.text = format_text("task {}: {}", status.task->id, alert.text);
      open[{alert.id, alert.kind}] = place;
    }
    for (const auto& [id, place] : before) {
      if (has_cleared(report.alerts[place].alert, status)) report.alerts[place].cleared = time;
    }
  }
}

/// Each task of an array has an allocation of its own. Any other attempt has only one.
std::string allocation_of(const Status& status) {
  return status.task ? format_text("{} {}", status.task->id, status.task->attempt) : "";
}

/// When each allocation began. A short step ends before the scheduler has told it, so all the steps
/// of an allocation are asked.
std::map<std::string, double> allocation_starts(std::span<const RunHistory> runs) {
  std::map<std::string, double> starts;
  for (const RunHistory& run : runs) {
    const Status& step = run.back();
    const double start = start_of(step) - (step.time_use ? step.time_use->before.value_or(0) : 0);
    double& earliest = starts.try_emplace(allocation_of(step), start).first->second;
    earliest = std::min(earliest, start);
  }
  return starts;
}

/// Seconds from the start of the allocation to the end of a run's work, and how that is known.
std::optional<Report::TimeToAsk> time_needed(const RunHistory& run, double start) {
  const Status& last = run.back();
  const auto until = [&](const Status& status) { return start_of(last) - start + status.elapsed; };
  // A wrapped program that was last seen far from its end may have been cut short.
  double unseen = 0;
  for (const BarStatus& bar : last.bars) {
    const bool is_short = bar.printed && bar.fraction < 1 && bar.fraction > 0 && bar.rate > 0;
    if (is_short && bar.total && (bar.state == State::done || bar.state == State::stopped))
      unseen = std::max(unseen, real(*bar.total - bar.count) / *bar.rate);
  }
  if (unseen > until(last) / 2)
    return {{until(last) + unseen, "its mean rate, to the end that it was not seen to reach"}};
  if (last.elapsed == 0) return std::nullopt;  // a log that has no times
  if (last.state == State::done) return {{until(last), "the time that it took"}};
  for (std::size_t index = run.size(); index-- > 0;) {
    const Status& status = run[index];
    const auto eta = longest_eta(status);
    if (!eta) continue;
    // The ETA of a bar that has since ended says nothing about what came after it.
    const BarStatus* bar = last_to_end(status.bars);
    const auto is_still_open = [&](const BarStatus& later) {
      return later.name == bar->name && later.pass == bar->pass && later.state != State::done;
    };
    if (!status.eta && std::ranges::none_of(last.bars, is_still_open)) break;
    return {
        {until(status) + eta->high,
         format_text("the upper end of {} ETA {}", is_last(last) ? "the last" : "the",
                     status.eta ? "of the job"
                                : "of " + in_quotes(bar->name) + ", without any work after that")}};
  }
  return std::nullopt;
}

std::optional<Report::TimeToAsk> time_to_ask(const Report& report) {
  constexpr double margin = 1.1;
  const JobHistory& history = report.history;
  const auto runs = std::span(history.runs).subspan(history.runs_of_earlier_attempts);
  const std::map<std::string, double> starts = allocation_starts(runs);
  std::optional<Report::TimeToAsk> longest;
  for (const RunHistory& run : runs) {
    const auto needed = time_needed(run, starts.at(allocation_of(run.back())));
    if (!needed && !history.now.tasks) return std::nullopt;
    if (needed && (!longest || needed->seconds > longest->seconds)) longest = needed;
  }
  if (!longest) return std::nullopt;
  longest->basis = format_text("{} plus a tenth, by {}{}{}", duration_text(longest->seconds),
                               longest->basis, history.now.tasks ? ", for the longest task" : "",
                               history.now.attempts && history.now.attempts->count > 1
                                   ? ", from where this attempt began"
                                   : "");
  const auto knows_the_start = [](const RunHistory& run) {
    return run.back().allocation.empty() || is_seen_from_outside(run.back()) ||
           (run.back().time_use && run.back().time_use->before);
  };
  if (std::ranges::none_of(runs, knows_the_start))
    longest->basis += ", not counting any time before rankbar began";
  longest->seconds *= margin;
  return longest;
}

}  // namespace

Report report_of(JobHistory history) {
  Report report;
  report.history = std::move(history);
  const std::vector<RunHistory>& runs = report.history.runs;
  report.start = start_of(runs.empty() ? report.history.now : runs.front().back());
  const Status& now = report.history.now;
  report.elapsed = std::max(now.elapsed, now.attempts && !now.tasks ? now.attempts->elapsed : 0);
  if (!now.tasks) report.goodput = goodput_of(runs);
  add_time_use(report);
  for (const RunHistory& run : runs) add_alerts(report, run);
  report.time_to_ask = time_to_ask(report);
  return report;
}

}  // namespace rankbar::cli
