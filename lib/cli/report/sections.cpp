// The report in words.

#include <algorithm>

#include "alerts/time_limit.hpp"
#include "cli/report/report.hpp"
#include "os/format.hpp"
#include "output/line.hpp"
#include "output/loss_text.hpp"
#include "output/output.hpp"
#include "output/phrases.hpp"
#include "output/stack_text.hpp"
#include "status/time_use.hpp"
#include "status/validity.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

using namespace detail;

double share_of(double part, double whole) { return whole > 0 ? std::min(1.0, part / whole) : 0; }

Section::Row time_row(const std::string& name, double seconds, const Report& report) {
  const double share = share_of(seconds, report.elapsed);
  // An array's tasks do not run one after the other.
  if (report.history.now.tasks)
    return {printable(name), duration_text(seconds) + " in a mean task"};
  return {printable(name), format_text("{} ({:.0f}%)", duration_text(seconds), 100 * share), share};
}

/// Keeps the rows with the largest shares, in their order. Rows without one go from the middle.
void shorten(Section& section, std::size_t most_rows) {
  std::vector<Section::Row>& rows = section.rows;
  if (rows.size() <= most_rows + 1) return;
  const std::size_t surplus = rows.size() - most_rows;
  std::vector<std::pair<std::pair<double, std::size_t>, std::size_t>> by_worth;
  by_worth.reserve(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i)
    by_worth.push_back({{rows[i].share.value_or(0), std::max(i, rows.size() - 1 - i)}, i});
  std::ranges::sort(by_worth);
  for (std::size_t i = 0; i < surplus; ++i) rows[by_worth[i].second].text.clear();
  std::erase_if(rows, [](const Section::Row& row) { return row.text.empty(); });
  rows.push_back({"", format_text("and {} more, which --json lists", surplus)});
}

Section bars_section(const Report& report) {
  Section section{"Time by bar", {}};
  for (const auto& [name, seconds, last] : report.bars) {
    Section::Row row = seconds > 0 ? time_row(name, *seconds, report)
                                   : Section::Row{printable(name), "time not measured"};
    if (last) {
      row.text += format_text(
          ", {}{}, {}", last->pass > 1 ? format_text("pass {} ", last->pass) : "",
          last->state == State::stale ? "unfinished" : state_text(*last),
          joined({percent_of(*last), count_text(*last, Digits::all), printable(last->unit)}, " "));
    }
    section.rows.push_back(std::move(row));
  }
  if (section.rows.empty())
    section.rows.push_back({"", is_seen_from_outside(report.history.now)
                                    ? "no log shows any progress"
                                    : "the job has opened no bar"});
  return section;
}

Section steps_section(const Report& report) {
  const Status& now = report.history.now;
  Section section{"Steps", {}};
  for (const Step& step : now.steps) {
    section.rows.push_back({format_text("{} {}", section.rows.size() + 1, printable(step.name)),
                            outcome_text(step), share_of(step.elapsed, now.elapsed)});
  }
  return section;
}

Section phases_section(const Report& report) {
  Section section{"Time by phase, as the mean over the ranks", {}};
  for (const auto& [name, seconds] : report.phases)
    section.rows.push_back(time_row(name, seconds, report));
  std::ranges::stable_sort(section.rows, std::greater{}, &Section::Row::share);
  if (section.rows.empty())
    section.rows.push_back({"", report.core_seconds
                                    ? "not measured: the program has marked no phases"
                                    : "not measured"});
  return section;
}

Section losses_section(const Report& report) {
  Section section{"Time lost; the kinds can overlap", {}};
  if (!report.core_seconds) return {"Time lost", {{"", "not measured"}}};
  for (const char* kind : {loss_waiting, loss_finished_early, loss_stalled}) {
    const auto loss = report.losses.find(kind);
    section.rows.push_back(
        loss == report.losses.end()
            ? Section::Row{loss_name(kind),
                           "not measured: no MPI calls or collectives were sampled"}
            : Section::Row{loss_name(kind), loss_text(loss->second, *report.core_seconds),
                           share_of(loss->second.core_seconds, *report.core_seconds)});
  }
  return section;
}

Section goodput_section(const Goodput& goodput) {
  Section section{"Goodput, of " + duration_text(goodput.seconds) + " in all", {}};
  for (std::size_t part = 0; part < goodput.parts.size(); ++part) {
    const std::optional<double>& seconds = goodput.parts[part];
    if (seconds == 0 && part != Goodput::progress) continue;
    Section::Row& row = section.rows.emplace_back(
        Section::Row{Goodput::names[part].words, "not known, so counted as progress"});
    if (!seconds) continue;
    row.share = share_of(*seconds, goodput.seconds);
    row.text = format_text("{} ({:.0f}%)", duration_text(*seconds), 100 * *row.share);
    if (part == Goodput::redone && goodput.steps_redone)
      row.text += format_text(", {} steps", *goodput.steps_redone);
  }
  if (goodput.queued > 0)
    section.rows.push_back(
        {"", "and " + duration_text(goodput.queued) + " between attempts, with no machines held"});
  return section;
}

Section alerts_section(const Report& report) {
  Section section{"Alerts", {}};
  for (const auto& [alert, raised, cleared] : report.alerts) {
    std::string when = raised ? "from " + duration_text(*raised) : "start unknown";
    if (cleared) when += " to " + duration_text(*cleared);
    // The text shows only the first few stacks, so that of the rank at fault must be among them.
    std::vector<StackGroup> stacks = alert.stacks;
    const int named = alert.ranks.empty() ? -1 : alert.ranks[0];
    std::stable_partition(stacks.begin(), stacks.end(), [&](const StackGroup& group) {
      return std::ranges::any_of(group.rank_ranges, [&](const auto& range) {
        return range.first <= named && named <= range.second;
      });
    });
    section.rows.push_back(
        {when, printable(alert.kind + ": " + alert.text), std::nullopt, stack_lines(stacks)});
  }
  const auto has_history = [](const RunHistory& run) {
    return run.front().elapsed < run.back().elapsed;
  };
  if (!std::ranges::all_of(report.history.runs, has_history)) {
    section.rows.push_back({"", "those that have cleared are not known without a history"});
  } else if (section.rows.empty()) {
    section.rows.push_back({"", "none"});
  }
  return section;
}

Section next_run_section(const Report& report) {
  const auto& ask = report.time_to_ask;
  return {
      "Time to ask for",
      {ask ? Section::Row{time_option(ask->seconds), ask->basis}
           : Section::Row{"", report.history.now.elapsed == 0
                                  ? "not known: nothing shows how long the work has taken"
                                  : "not known: the job has neither ended well nor had an ETA"}}};
}

}  // namespace

std::vector<std::string> headlines_of(const Report& report) {
  const Status& now = report.history.now;
  const int left_out = report.history.runs_left_out;
  std::vector<std::string> lines{
      joined({job_id_text(now), printable(now.name),
              joined({job_text(now), standstill_text(now), age_text(now),
                      report.core_seconds ? core_time_text(*report.core_seconds) : ""},
                     ", ")},
             ": "),
      now.read_from.empty() ? "" : "read from " + in_quotes(now.read_from),
      tasks_text(now),
      earlier_run_text(now, EtaWriter().write_job(now)),
      attempts_text(now),
      left_out > 0
          ? format_text("{} earlier run{} left out", left_out, left_out == 1 ? " is" : "s are")
          : ""};
  std::erase(lines, "");
  return lines;
}

std::vector<Section> sections_of(const Report& report, std::size_t most_rows) {
  std::vector<Section> sections{bars_section(report), phases_section(report),
                                losses_section(report), alerts_section(report),
                                next_run_section(report)};
  if (is_seen_from_outside(report.history.now))
    sections.erase(sections.begin() + 1, sections.begin() + 3);  // a log shows neither
  for (Section& section : sections) shorten(section, most_rows);
  // For one attempt of a program that is no trainer, it would only repeat the other sections.
  if (report.goodput &&
      (report.goodput->parts[Goodput::data] || report.history.runs_of_earlier_attempts > 0))
    sections.insert(sections.begin(), goodput_section(*report.goodput));
  if (report.history.now.steps.size() > 1) {
    sections.insert(sections.begin(), steps_section(report));
    shorten(sections[0], std::max<std::size_t>(most_rows, 12));
  }
  return sections;
}

std::string report_text(const Report& report) {
  constexpr std::size_t most_rows = 4;
  constexpr std::size_t most_details = 3;
  constexpr int widest_name = 28;
  constexpr int widest_detail = 150;
  std::string text = joined(headlines_of(report), "\n") + "\n";
  for (const Section& section : sections_of(report, most_rows)) {
    text += "\n" + section.heading + "\n";
    int width = 0;
    for (const Section::Row& row : section.rows)
      width = std::max(width, std::min(widest_name, width_of(row.name)));
    for (const auto& [name, words, share, details] : section.rows) {
      const int gap = name.empty() ? 0 : 2 + std::max(0, width - width_of(name));
      text += format_text("  {}{:{}}{}\n", name, "", gap, words);
      for (std::size_t i = 0; i < std::min(details.size(), most_details); ++i)
        text += "  " + shortened(details[i], widest_detail, {}) + "\n";
      if (details.size() > most_details) text += "    and more stacks, which --json lists\n";
    }
  }
  return text;
}

}  // namespace rankbar::cli
