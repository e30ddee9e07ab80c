#include "output/phrases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "output/hardware_text.hpp"
#include "status/wording.hpp"
#include "status/words.hpp"

namespace rankbar::detail {
namespace {

std::string number(std::int64_t count, Digits digits) {
  return digits == Digits::all ? std::to_string(count) : brief_count(count);
}

/// An estimate has two significant digits, or three when the count has caught up with those.
std::string estimate_text(std::int64_t total, std::int64_t count) {
  const auto exact = static_cast<double>(total);
  const double step = std::pow(10, std::max(0.0, std::floor(std::log10(std::max(exact, 1.0))) - 1));
  const double rounded = std::round(exact / step) * step;
  return "~" + brief(rounded < static_cast<double>(count) ? exact : rounded);
}

std::string amount_of(const BarStatus& bar) {
  return joined({percent_of(bar), count_text(bar, Digits::all), printable(bar.unit)}, " ");
}

}  // namespace

std::string title_of(const std::string& name, std::int64_t pass) {
  return pass == 1 ? printable(name) : fmt::format("{} #{}", printable(name), pass);
}

std::string title_of(const BarStatus& bar) {
  return bar.label.empty() ? title_of(bar.name, bar.pass) : printable(bar.label);
}

std::optional<double> fraction_of(const BarStatus& bar) {
  if (!bar.total) return std::nullopt;
  if (*bar.total == 0) return bar.count == 0 ? std::optional(1.0) : std::nullopt;
  const double fraction = static_cast<double>(bar.count) / static_cast<double>(*bar.total);
  return bar.estimated || bar.count < *bar.total ? std::min(fraction, 0.999) : fraction;
}

std::string percent_of(const BarStatus& bar) {
  const auto fraction = fraction_of(bar);
  if (!fraction) return "";
  const double percent = std::floor(*fraction * 100 + 1e-9);
  if (bar.count > bar.total && (percent == 100 || percent > 999)) return ">100%";
  return fmt::format("{:.0f}%", percent);
}

std::string count_text(const BarStatus& bar, Digits digits) {
  std::string count = number(bar.count, digits);
  if (!bar.total) return count;
  if (bar.estimated) return count + "/" + estimate_text(*bar.total, bar.count);
  return count + "/" + number(*bar.total, digits);
}

std::string rate_text(std::optional<double> rate, const std::string& unit) {
  if (!rate || !(*rate > 0)) return "";
  if (*rate < 0.5) return duration_text(1 / *rate) + "/" + printable(unit);
  return fmt::format("{} {}/s", brief(*rate), printable(unit));
}

std::string coverage_text(const BarStatus& bar, const Status& status) {
  if (bar.ranks >= status.ranks) return "";
  return fmt::format("{} of {} {}", bar.ranks, status.ranks, status.tasks ? "tasks" : "ranks");
}

std::string finishers_text(const BarStatus& bar, const Status& status) {
  if (status.tasks || bar.finished == 0 || bar.finished >= bar.ranks) return "";
  return fmt::format("{} running, {} done", bar.ranks - bar.finished, bar.finished);
}

std::vector<std::string> metric_texts(const BarStatus& bar, Digits digits) {
  std::vector<std::string> texts;
  for (const auto& [name, counter] : bar.counters) {
    const std::string rate = rate_text(counter.rate, name);
    texts.push_back(fmt::format("{} {}{}", number(counter.count, digits), printable(name),
                                rate.empty() ? "" : " (" + rate + ")"));
  }
  for (const auto& [name, value] : bar.gauges) {
    texts.push_back(fmt::format("{} {:.4g}", printable(name), value));
  }
  return texts;
}

std::string job_text(const Status& status) {
  return fmt::format(
      "job {} {} {} on {} {}{}{}", name_of(status.state),
      status.state == State::running ? "for" : "after", duration_text(status.elapsed), status.ranks,
      status.tasks ? "task" : "rank", status.ranks == 1 ? "" : "s",
      status.state == State::stale ? ", not all of which were heard to the end" : "");
}

std::string tasks_text(const Status& status) {
  if (!status.tasks) return "";
  const TaskCounts& tasks = *status.tasks;
  return fmt::format("tasks: {} done, {} failed, {}{} running, {} not started", tasks.done,
                     tasks.failed, tasks.stale > 0 ? fmt::format("{} stale, ", tasks.stale) : "",
                     tasks.running, tasks.not_started);
}

std::string age_text(const Status& status) {
  // An older job writes its files less often, and a few seconds matter less to it.
  return status.age >= std::clamp(status.elapsed / 30, 2.0, 20.0)
             ? fmt::format("data is {} old", duration_text(status.age))
             : "";
}

std::string progress_text(const BarStatus& bar, const EtaText& eta, const Status& status) {
  const std::string range = eta.range.empty() ? "" : " (" + eta.range + ")";
  return title_of(bar) + ": " +
         joined({amount_of(bar), rate_text(bar.rate, bar.unit),
                 eta.figure.empty() ? "" : "ETA " + eta.figure + range,
                 joined(metric_texts(bar, Digits::brief), ", "), coverage_text(bar, status),
                 finishers_text(bar, status), hardware_text(status)},
                ", ");
}

std::string end_text(const BarStatus& bar, const Status& status) {
  const std::string_view state = bar.state == State::stale ? "unfinished" : name_of(bar.state);
  // An array's bar knows only how long its longest task took.
  const std::string time = status.tasks ? "" : " in " + duration_text(bar.elapsed);
  return title_of(bar) + ": " +
         joined({std::string(state), amount_of(bar) + time, rate_text(bar.rate, bar.unit),
                 joined(metric_texts(bar, Digits::all), ", "), coverage_text(bar, status)},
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
