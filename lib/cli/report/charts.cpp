#include "cli/report/charts.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "alerts/time_limit.hpp"
#include "cli/report/chart.hpp"
#include "os/format.hpp"
#include "record/numbers.hpp"
#include "record/usage_record.hpp"
#include "status/validity.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

using namespace detail;

std::string note_html(std::string_view text) {
  return format_text(R"(<p class="note">{}</p>)", html_text(text));
}

std::string key_html(std::string_view style, std::string_view text) {
  return format_text(R"(<span class="key"><i class="{}"></i>{}</span>)", style, html_text(text));
}

double duration_of(const Report& report) {
  double duration = 0;
  for (const RunHistory& run : report.history.runs)
    duration = std::max(duration, run.back().time - report.start);
  return duration;
}

std::vector<TimeMark> marks_of(const Report& report) {
  constexpr std::size_t most = 200;
  std::vector<TimeMark> marks;
  for (const auto& [alert, raised, cleared] : report.alerts) {
    if (raised && marks.size() < most)
      marks.push_back({*raised, cleared.value_or(duration_of(report)), alert.kind, alert.text});
  }
  return marks;
}

/// `value_of` gives nothing where the line has a gap. Each run has a line of its own.
template <class ValueOf>
Chart::Points points_of(const Report& report, const std::string& name, ValueOf value_of) {
  Chart::Points points;
  for (const RunHistory& run : report.history.runs) {
    bool has_ended_before = false;
    for (const Status& status : run) {
      const auto bar = std::ranges::find(status.bars, name, &BarStatus::name);
      const bool has_ended_now = bar == status.bars.end() || bar->state != State::running;
      const bool is_shown = bar != status.bars.end() && !(has_ended_now && has_ended_before);
      has_ended_before = has_ended_now && bar != status.bars.end();
      points.push_back(
          {status.time - report.start, is_shown ? value_of(*bar, status) : std::nullopt});
    }
    points.emplace_back();
  }
  return points;
}

/// With some room above it. A few outliers are cut off, so that they do not flatten the rest.
double top_of(const Chart::Points& points) {
  std::vector<double> values;
  for (const Chart::Point& point : points) {
    if (point.value) values.push_back(std::max(*point.value, point.upper));
  }
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return 1.08 * std::min(values.back(), 2 * values[values.size() * 9 / 10]);
}

std::string charts_of_bar(const Report& report, const BarStatus& last, const std::string& colour) {
  const auto rate = [](const BarStatus& bar, const Status& status) -> std::optional<double> {
    if (bar.state != State::running)
      return std::nullopt;  // its rate is then that of the whole pass
    return standstill_of(status) ? 0 : bar.rate;
  };
  const Chart::Points rates = points_of(report, last.name, rate);
  if (top_of(rates) <= 0) return "";
  const std::string title = format_text("{}: {} a second", last.name, last.unit);
  Chart chart(duration_of(report), top_of(rates), 90);
  chart.add_value_axis(Chart::Unit::number);
  chart.add_marks(marks_of(report));
  chart.add_line(rates, colour);
  return "<h3>" + html_text(title) + "</h3>" + chart.svg(title);
}

/// On a logarithmic scale, with the target as a second line.
std::string residual_chart(const Report& report, const BarStatus& last, const std::string& colour) {
  Chart::Points residuals =
      points_of(report, last.name, [](const BarStatus& bar, const Status& /*status*/) {
        return bar.residual > 0 ? std::optional(std::log10(*bar.residual)) : std::nullopt;
      });
  Chart::Points targets =
      points_of(report, last.name, [](const BarStatus& bar, const Status& /*status*/) {
        return bar.target > 0 ? std::optional(std::log10(*bar.target)) : std::nullopt;
      });
  if (std::ranges::none_of(residuals,
                           [](const Chart::Point& point) { return point.value.has_value(); }))
    return "";
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const Chart::Points* line : {&residuals, &targets}) {
    for (const Chart::Point& point : *line) {
      low = std::min(low, std::floor(point.value.value_or(low) - 0.01));
      high = std::max(high, std::ceil(point.value.value_or(high)));
    }
  }
  for (Chart::Points* line : {&residuals, &targets}) {
    for (Chart::Point& point : *line) {
      if (point.value) *point.value -= low;
    }
  }
  Chart chart(duration_of(report), high - low);
  const int decades = static_cast<int>(high - low);
  for (int decade = 0; decade <= decades; decade += 1 + decades / 6)
    chart.add_label(decade, format_text("1e{:.0f}", low + decade + 0.0));
  chart.add_marks(marks_of(report));
  chart.add_line(targets, "truth");
  chart.add_line(residuals, colour);
  const std::string title =
      last.name + (last.target ? ": the residual and its target" : ": the residual");
  return "<h3>" + html_text(title) + "</h3>" + chart.svg(title);
}

/// A bar's name, and the number of one of its passes.
using PassId = std::pair<std::string, std::int64_t>;

/// When each pass that ended well did so, counted from the run's start.
std::map<PassId, double> ends_of_passes(const RunHistory& run) {
  std::map<PassId, double> starts;  // of the rank that had been in it longest, when it last ran
  std::map<PassId, double> ends;
  const auto note_end = [&](const PassId& pass, double elapsed) {
    if (starts.contains(pass)) ends[pass] = starts.at(pass) + elapsed;
  };
  for (const Status& status : run) {
    for (const BarStatus& bar : status.bars) {
      if (bar.state == State::running) starts[{bar.name, bar.pass}] = status.elapsed - bar.elapsed;
      if (bar.previous) note_end({bar.name, bar.previous->pass}, bar.previous->elapsed);
      if (bar.state == State::done || bar.state == State::idle)
        note_end({bar.name, bar.pass}, bar.elapsed);
    }
  }
  return ends;
}

// The lower ends of the heat map's colours, as ratios to the median.
constexpr std::array heat_levels{0.0, 0.8, 1.15, 1.5, 2.0, 4.0};

std::size_t heat_of(double ratio) {
  return static_cast<std::size_t>(std::ranges::upper_bound(heat_levels, std::max(0.0, ratio)) -
                                  heat_levels.begin() - 1);
}

std::string heat_text(std::size_t level) {
  if (level == 0) return format_text("under {:g}×", heat_levels[1]);
  if (level + 1 == heat_levels.size()) return format_text("{:g}× or more", heat_levels[level]);
  return format_text("{:g}–{:g}×", heat_levels.at(level), heat_levels.at(level + 1));
}

/// Each Status colours the time since the one before. Neighbours of one colour become one cell.
void add_heat_row(Chart& chart, const Report& report, const RunHistory& run, int band, int ranks) {
  const int first = UsageRecord::first_rank_in(band, ranks);
  const int last = UsageRecord::first_rank_in(band + 1, ranks) - 1;
  const auto level_in = [&](const Status& status) -> std::optional<std::size_t> {
    if (!status.time_use || std::ssize(status.time_use->slowness) <= band) return std::nullopt;
    const auto ratio = status.time_use->slowness[static_cast<std::size_t>(band)];
    return ratio ? std::optional(heat_of(*ratio)) : std::nullopt;
  };
  const double top = UsageRecord::bands_for(ranks) - band;
  double from = run.front().time - report.start;
  for (std::size_t i = 1; i < run.size(); ++i) {
    const auto level = level_in(run[i]);
    if (i + 1 < run.size() && level_in(run[i + 1]) == level) continue;
    const double to = run[i].time - report.start;
    if (level) {
      chart.add_cell(from, to, top - 0.94, top, format_text("heat{}", *level),
                     format_text("{}: {}",
                                 first == last ? format_text("rank {}", first)
                                               : format_text("slowest of ranks {}-{}", first, last),
                                 heat_text(*level)));
    }
    from = to;
  }
}

}  // namespace

std::string progress_charts(const Report& report) {
  constexpr std::size_t most_bars = 5;
  std::vector<const Report::Bar*> longest;
  for (const Report::Bar& bar : report.bars) {
    if (bar.last) longest.push_back(&bar);
  }
  std::ranges::stable_sort(longest, std::greater{}, &Report::Bar::seconds);
  longest.resize(std::min(longest.size(), most_bars));
  std::ranges::sort(longest);

  Chart chart(duration_of(report), 100);
  chart.add_value_axis(Chart::Unit::number, "%");
  chart.add_marks(marks_of(report));
  std::string legend;
  std::string rates;
  for (std::size_t i = 0; i < longest.size(); ++i) {
    const BarStatus& last = longest[i]->last.value();
    const auto percent = [&](const BarStatus& bar,
                             const Status& /*status*/) -> std::optional<double> {
      // An estimated length is known by now, or estimated better than it was then.
      const double length = std::max(1.0, real(last.total.value_or(last.count)));
      const double by_count = std::min(1.0, real(bar.count) / length);
      const double fraction = bar.estimated ? by_count : bar.fraction.value_or(by_count);
      return 100 * (real(bar.pass) - 1 + fraction) / real(std::max<std::int64_t>(1, last.pass));
    };
    const std::string colour = format_text("colour{}", i);
    chart.add_line(points_of(report, last.name, percent), colour);
    const std::string whole = last.pass > 1 ? format_text(" (of {} passes)", last.pass) : "";
    legend += key_html(colour, last.name + (last.fraction ? whole : " (of its count so far)"));
    rates += charts_of_bar(report, last, colour) + residual_chart(report, last, colour);
  }
  if (longest.empty())
    return note_html(is_seen_from_outside(report.history.now) ? "No log shows any progress."
                                                              : "The job has opened no bar.");
  return "<p>" + legend + "</p>" + chart.svg("Progress of each bar over time") + rates;
}

std::string eta_chart(const Report& report) {
  Chart::Points etas;
  Chart::Points ranges;
  Chart::Points truths;
  for (const RunHistory& run : report.history.runs) {
    const auto ends = ends_of_passes(run);
    PassId subject;  // the pass whose ETA it is; none for the job's
    for (const Status& status : run) {
      const double time = status.time - report.start;
      const auto eta = longest_eta(status);
      const BarStatus* bar = status.eta ? nullptr : last_to_end(status.bars);
      const auto before =
          std::exchange(subject, bar != nullptr ? std::pair(bar->name, bar->pass) : PassId{});
      if (!eta || subject != before || &status == &run.front()) {
        for (Chart::Points* line : {&etas, &ranges, &truths}) line->emplace_back();
      }
      if (!eta) continue;
      etas.push_back({time, eta->expected});
      ranges.push_back({time, eta->low, eta->high});
      if (bar == nullptr && run.back().state == State::done)
        truths.push_back({time, run.back().elapsed - status.elapsed});
      if (bar != nullptr && ends.contains(subject))
        truths.push_back({time, ends.at(subject) - status.elapsed});
    }
  }
  if (top_of(etas) <= 0) return note_html("The history holds no ETA.");
  Chart chart(duration_of(report), std::max({top_of(etas), top_of(truths),
                                             std::min(top_of(ranges), 1.5 * top_of(etas))}));
  chart.add_value_axis(Chart::Unit::seconds);
  chart.add_band(ranges, "colour0");
  chart.add_line(truths, "truth");
  chart.add_line(etas, "colour0");
  const bool has_truth = top_of(truths) > 0;
  return "<p>" + key_html("colour0", "ETA, with its 80% range") +
         (has_truth ? key_html("truth", "time that was really left") : "") + "</p>" +
         chart.svg("The ETA and the time that was really left") +
         note_html(format_text(
             "The ETA is the job's where an earlier run gave one, and otherwise that "
             "of the bar that ends last.{}",
             has_truth ? "" : " The real end is not known, since that work has not ended."));
}

std::string heat_map(const Report& report) {
  const auto has_slowness = [](const Status& status) {
    return status.time_use && !status.time_use->slowness.empty();
  };
  int ranks = 0;
  for (const RunHistory& run : report.history.runs) {
    if (std::ranges::any_of(run, has_slowness)) ranks = std::max(ranks, run.back().ranks);
  }
  if (ranks == 0) {
    return note_html(
        "Not measured. Ranks can be compared only if there are several, and they count "
        "items of their own or their waiting is sampled.");
  }
  const int bands = UsageRecord::bands_for(ranks);
  Chart chart(duration_of(report), bands, std::min(28 * bands, 352));
  for (int band = 0; band<bands; band += bands> 16 ? 2 : 1)
    chart.add_label(bands - band - 0.5,
                    format_text("rank {}", UsageRecord::first_rank_in(band, ranks)));
  for (const RunHistory& run : report.history.runs) {
    for (int band = 0; band < bands && run.back().ranks == ranks; ++band)
      add_heat_row(chart, report, run, band, ranks);
  }
  std::string legend;
  for (std::size_t level = 0; level < heat_levels.size(); ++level)
    legend += key_html(format_text("heat{}", level), heat_text(level));
  return "<p>" + legend + "</p>" + chart.svg("How slow each rank was over time") +
         note_html(format_text("The colour is the time that a rank needed for its work, divided by "
                               "the median. {}A row is "
                               "blank where its ranks had no work or were not measured.",
                               ranks > bands
                                   ? format_text("Each row shows the slowest of up to {} ranks, so "
                                                 "one slow rank stays visible. ",
                                                 (std::int64_t{ranks} + bands - 1) / bands)
                                   : ""));
}

}  // namespace rankbar::cli
