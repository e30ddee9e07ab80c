#include "output/phrases.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "os/format.hpp"
#include "output/hardware_text.hpp"
#include "status/validity.hpp"
#include "text/state_names.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

std::string number(std::int64_t count, Digits digits, int divisor = 0) {
  if (divisor > 1) return with_prefix(static_cast<double>(count), divisor);
  return digits == Digits::all ? std::to_string(count) : brief_count(count);
}

/// An estimate has two significant digits, or three if two would round it to below the count.
std::string estimate_text(std::int64_t total, std::int64_t count) {
  const auto exact = static_cast<double>(total);
  const double step = std::pow(10, std::max(0.0, std::floor(std::log10(std::max(exact, 1.0))) - 1));
  const double rounded = std::round(exact / step) * step;
  return "~" + brief(rounded < static_cast<double>(count) ? exact : rounded);
}

std::string amount_of(const BarStatus& bar) {
  const std::string percent =
      ended_short(bar) || bar.state == State::stopped ? "" : percent_of(bar);
  return joined({percent, count_text(bar, Digits::all), printable(bar.unit)}, " ");
}

/// "residual 3e-04 (target 1e-06)", for a BarStatus or an InnerStatus.
template <class Solver>
std::string residual_text(const Solver& of) {
  if (!of.residual) return of.target ? format_text("target {:.3g}", *of.target) : "";
  return format_text("residual {:.3g}{}", *of.residual,
                     of.target ? format_text(" (target {:.3g})", *of.target) : "");
}

}  // namespace

std::string title_of(const std::string& name, std::int64_t pass) {
  return pass == 1 ? printable(name) : format_text("{} #{}", printable(name), pass);
}

std::string title_of(const BarStatus& bar) {
  return bar.label.empty() ? title_of(bar.name, bar.pass) : printable(bar.label);
}

std::string percent_of(const BarStatus& bar) {
  if (bar.total && bar.count > *bar.total) {
    if (*bar.total == 0) return "";
    const double percent =
        std::floor(100 * static_cast<double>(bar.count) / static_cast<double>(*bar.total) + 1e-9);
    return percent == 100 || percent > 999 ? ">100%" : format_text("{:.0f}%", percent);
  }
  if (!bar.fraction) return "";
  const double most = *bar.fraction < 1 || bar.estimated ? 99 : 100;
  return format_text("{:.0f}%", std::min(most, std::floor(*bar.fraction * 100 + 1e-9)));
}

std::string count_text(const BarStatus& bar, Digits digits) {
  std::string count = number(bar.count, digits, bar.divisor);
  if (bar.limit && bar.state == State::running)
    return count + " of at most " + number(*bar.limit, digits, bar.divisor);
  if (!bar.total) return count;
  if (bar.estimated) return count + "/" + estimate_text(*bar.total, bar.count);
  return count + "/" + number(*bar.total, digits, bar.divisor);
}

std::string per_rank_text(const BarStatus& bar, Digits digits) {
  if (!bar.per_rank) return "";
  return format_text("{}/{} on each rank", number(bar.per_rank->count, digits, bar.divisor),
                     number(bar.per_rank->total, digits, bar.divisor));
}

std::string standstill_text(const Status& status) {
  const auto seconds = standstill_of(status);
  // A wrapped program may be advancing without a word.
  const bool is_unseen =
      stall_of(status) == nullptr && std::ranges::any_of(status.bars, &BarStatus::printed);
  return seconds
             ? (is_unseen ? "no new position for " : "no progress for ") + duration_text(*seconds)
             : "";
}

std::string state_text(const Status& status) {
  if (status.cause == suspended_cause) return "suspended";
  if (status.cause.starts_with(pending_cause)) return "pending";
  return stall_of(status) != nullptr ? "stalled" : printable(state_name_of(status));
}

std::string at_most_text(const BarStatus& bar) {
  return bar.at_most ? "at most " + duration_text(*bar.at_most) : "";
}

std::string state_text(const BarStatus& bar) {
  if (bar.state == State::done && bar.converged) {
    if (*bar.converged) return "converged";
    return bar.limit && bar.count >= *bar.limit ? "reached its limit without converging"
                                                : "ended without converging";
  }
  return ended_short(bar) ? (bar.printed ? "last seen" : "ended") : printable(state_name_of(bar));
}

std::string rate_text(std::optional<double> rate, const std::string& unit, int divisor) {
  if (!rate || !(*rate > 0)) return "";
  if (*rate < 0.5)
    return duration_text(1 / *rate) + "/" + (unit == "steps" ? "step" : printable(unit));
  return format_text("{} {}/s", divisor > 1 ? with_prefix(*rate, divisor) : brief(*rate),
                     printable(unit));
}

std::string coverage_text(const BarStatus& bar, const Status& status) {
  if (bar.ranks >= status.ranks) return "";
  return format_text("{} of {} {}", bar.ranks, status.ranks, status.tasks ? "tasks" : "ranks");
}

std::string finishers_text(const BarStatus& bar, const Status& status) {
  if (status.tasks || bar.finished == 0 || bar.finished >= bar.ranks) return "";
  return format_text("{} running, {} ended", bar.ranks - bar.finished, bar.finished);
}

std::vector<std::string> metric_texts(const BarStatus& bar, Digits digits) {
  std::vector<std::string> texts;
  if (bar.residual || (bar.target && bar.state == State::running))
    texts.push_back(residual_text(bar));
  if (bar.flat_for)
    texts.push_back(format_text("which has not fallen for {} steps", *bar.flat_for));
  if (const auto& inner = bar.inner) {
    texts.push_back(joined({format_text("inner iteration {}", inner->count),
                            inner->residual ? residual_text(*inner) : ""},
                           " with "));
  }
  for (const auto& [name, counter] : bar.counters) {
    const std::string rate = rate_text(counter.rate, name);
    texts.push_back(format_text("{} {}{}", number(counter.count, digits), printable(name),
                                rate.empty() ? "" : " (" + rate + ")"));
  }
  for (const auto& [name, value] : bar.gauges) {
    texts.push_back(format_text("{} {:.4g}", printable(name), value));
  }
  return texts;
}

std::string earlier_run_text(const Status& status, const EtaText& job_eta) {
  if (!job_eta.figure.empty()) {
    return format_text("job ETA {}{} {}", job_eta.figure,
                       job_eta.range.empty() ? "" : " (" + job_eta.range + ")",
                       status.earlier_run ? "by an earlier run" : "for all epochs");
  }
  const auto uses_one = [](const BarStatus& bar) {
    return bar.remembered && (bar.eta || bar.estimated);
  };
  return std::ranges::any_of(status.bars, uses_one) ? "estimates use an earlier run" : "";
}

std::string failed_steps_text(const Status& status) {
  const auto failed = std::ranges::count(status.steps, State::failed, &Step::state);
  if (failed == 0 || status.steps.size() < 2) return "";
  return format_text("{} of {} failed", failed, status.steps.size());
}

std::string job_id_text(const Status& status) {
  if (!status.task || status.job.empty()) return printable(status.job);
  return format_text("{}_{}", printable(status.job), status.task->id);
}

std::string job_text(const Status& status) {
  const std::string state = state_text(status);
  const bool has_cause = !status.cause.empty() && status.cause != suspended_cause;
  const bool has_code = status.exit_code > 0 && status.state != State::running && !status.tasks;
  if (state == "pending") return "job " + printable(status.cause);
  const std::string time =
      format_text("{} {}", state == "running" ? "for" : "after", duration_text(status.elapsed));
  const std::string ranks = format_text("on {} {}{}", status.ranks, status.tasks ? "task" : "rank",
                                        status.ranks == 1 ? "" : "s");
  const bool is_outside = is_seen_from_outside(status);
  return joined(
      {joined(
           {"job", state, is_outside && status.elapsed == 0 ? "" : time, is_outside ? "" : ranks},
           " "),
       has_cause ? printable(status.cause) : "",
       status.state == State::stale && !has_cause ? "not all of which were heard to the end" : "",
       has_code ? format_text("exit code {}", *status.exit_code) : "", failed_steps_text(status)},
      ", ");
}

std::string outcome_text(const Step& step) {
  const std::string time = format_text("{} {}", step.state == State::running ? "for" : "after",
                                       duration_text(step.elapsed));
  return joined({joined({std::string(name_of(step.state)), step.elapsed > 0 ? time : ""}, " "),
                 step.exit_code > 0 ? format_text("exit code {}", *step.exit_code) : ""},
                ", ");
}

std::string step_text(const Step& step, std::size_t number) {
  return format_text("step {}, {}: {}", number, printable(step.name), outcome_text(step));
}

std::string tasks_text(const Status& status) {
  if (!status.tasks) return "";
  const TaskCounts& tasks = *status.tasks;
  return format_text("tasks: {} done, {} failed, {}{}{} running, {} not started", tasks.done,
                     tasks.failed, tasks.stale > 0 ? format_text("{} stale, ", tasks.stale) : "",
                     tasks.stopped > 0 ? format_text("{} stopped, ", tasks.stopped) : "",
                     tasks.running, tasks.not_started);
}

std::string attempts_text(const Status& status) {
  const std::optional<Attempts>& attempts = status.attempts;
  if (!attempts || (attempts->count == 1 && status.state != State::stopped)) return "";
  std::string text =
      format_text("attempt {}, {} in all", attempts->count, duration_text(attempts->elapsed));
  if (attempts->more > 0) {
    text += format_text("; needs about {} more allocation{}", *attempts->more,
                        attempts->more == 1 ? "" : "s");
  }
  return text;
}

std::string age_text(const Status& status) {
  // An older job writes its files less often, and a few seconds matter less to it.
  return status.age >= std::clamp(status.elapsed / 30, 2.0, 20.0)
             ? format_text("data is {} old", duration_text(status.age))
             : "";
}

std::string progress_text(const BarStatus& bar, const EtaText& eta, const Status& status) {
  const std::string range = eta.range.empty() ? "" : " (" + eta.range + ")";
  return title_of(bar) + ": " +
         joined(
             {amount_of(bar), standstill_text(status), rate_text(bar.rate, bar.unit, bar.divisor),
              eta.figure.empty() ? "" : "ETA " + eta.figure + range, at_most_text(bar),
              joined(metric_texts(bar, Digits::brief), ", "), coverage_text(bar, status),
              finishers_text(bar, status), per_rank_text(bar, Digits::all), hardware_text(status)},
             ", ");
}

std::string end_text(const BarStatus& bar, const Status& status) {
  std::string state = bar.state == State::stale ? "unfinished" : state_text(bar);
  if (ended_short(bar) || (bar.state == State::stopped && bar.fraction))
    state += " at " + percent_of(bar);
  // An array's bar knows only how long its longest task took.
  // Nor is it known how long a burst of printed lines has taken.
  const bool has_time =
      !status.tasks && bar.elapsed > 0 && (!bar.printed || bar.rate || bar.state == State::stale);
  std::string amount = amount_of(bar) + (has_time ? " in " + duration_text(bar.elapsed) : "");
  if (bar.converged == true && bar.state == State::done)
    state += " after " + std::exchange(amount, "");
  return title_of(bar) + ": " +
         joined({state, amount, rate_text(bar.rate, bar.unit, bar.divisor),
                 joined(metric_texts(bar, Digits::all), ", "), coverage_text(bar, status),
                 per_rank_text(bar, Digits::all)},
                ", ");
}

std::string joined(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string text;
  for (const std::string& piece : pieces) {
    if (piece.empty()) continue;
    if (!text.empty()) text += separator;
    text += piece;
  }
  return text;
}

}  // namespace rankbar::detail
