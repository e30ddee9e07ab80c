// The report as one page. It has no script, and its policy lets it load nothing.

#include <algorithm>

#include "cli/report/chart.hpp"
#include "cli/report/charts.hpp"
#include "cli/report/report.hpp"
#include "os/format.hpp"
#include "output/log.hpp"
#include "output/loss_text.hpp"
#include "output/phrases.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

constexpr std::string_view page_style = R"(
:root { color-scheme: light dark; --ink: #1c2430; --faint: #5d6878; --rule: #dfe4ea; --paper: #fff;
  --card: #f4f6f9; --warn: #c2372b }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e9f0; --faint: #9aa6b6; --rule: #323b48;
  --paper: #151a21; --card: #1f2630; --warn: #ff8a7a } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 940px; margin: 2.2em auto; padding: 0 1.2em; overflow-wrap: anywhere }
h1 { font-size: 1.7em; margin: 0 }
h2 { font-size: 1.15em; margin: 2em 0 .5em; padding-bottom: .2em; border-bottom: 1px solid var(--rule) }
h3 { font-size: .95em; margin: .9em 0 0 }
p { margin: .3em 0 }
.note, footer { color: var(--faint); font-size: .9em }
footer { margin-top: 3em }
.cards { display: flex; flex-wrap: wrap; gap: .7em; margin-top: 1.1em }
.cards div { flex: 1 1 10em; background: var(--card); border-radius: 8px; padding: .7em 1em;
  color: var(--faint); font-size: .9em }
.cards b { display: block; color: var(--ink); font-size: 1.35em; font-weight: 600 }
table { border-collapse: collapse; width: 100%; table-layout: fixed }
th, td { text-align: left; vertical-align: top; padding: .25em .8em .25em 0 }
col:nth-child(1) { width: 26% } col:nth-child(2) { width: 14% }
th { font-weight: 600 }
td.share { padding-top: .65em }
td.share div { height: .7em; background: var(--rule); border-radius: 3px; overflow: hidden }
td.share i { display: block; height: 100%; background: #2f6fd0 }
pre { margin: .3em 0; padding: .5em; background: var(--card); border-radius: 6px;
  white-space: pre-wrap; font-size: .82em }
svg { display: block; width: 100%; break-inside: avoid }
svg text { font-size: 12px; fill: var(--faint) }
svg text.alert { fill: var(--warn); font-weight: 600 }
rect { fill: var(--colour); shape-rendering: crispEdges }
rect.alert { fill: var(--warn); opacity: .13 }
.grid { stroke: var(--rule) } .tick { stroke: var(--faint) }
.line { fill: none; stroke: var(--colour); stroke-width: 2; stroke-linejoin: round; stroke-linecap: round }
.band { fill: var(--colour); opacity: .16 }
.truth { --colour: var(--ink); stroke-dasharray: 5 5; stroke-width: 1.5 }
.key { margin-right: 1.2em; font-size: .9em }
.key i { display: inline-block; width: .8em; height: .8em; margin-right: .35em; border-radius: 2px;
  background: var(--colour); print-color-adjust: exact }
.colour0 { --colour: #2f6fd0 } .colour1 { --colour: #e08a1e } .colour2 { --colour: #1f9d74 }
.colour3 { --colour: #a259c4 } .colour4 { --colour: #7d8896 }
.heat0 { --colour: #a9c9ec } .heat1 { --colour: var(--rule) } .heat2 { --colour: #fbdc9c }
.heat3 { --colour: #f5a24d } .heat4 { --colour: #dc5a2e } .heat5 { --colour: #a11a24 }
)";

std::string section_html(const Section& section) {
  std::string rows;
  for (const auto& [name, text, share, details] : section.rows) {
    std::string lines;
    for (const std::string& line : details) lines += html_text(line) + "\n";
    const std::string cell = html_text(text) + (lines.empty() ? "" : "<pre>" + lines + "</pre>");
    if (name.empty()) {
      rows += detail::format_text(R"(<tr><td class="note" colspan="3">{}</td></tr>)", cell);
    } else if (share) {
      rows += detail::format_text(
          R"(<tr><th>{}</th><td class="share"><div><i style="width:{:.1f}%"></i></div></td><td>{}</td></tr>)",
          html_text(name), 100 * *share, cell);
    } else {
      rows += detail::format_text(R"(<tr><th>{}</th><td colspan="2">{}</td></tr>)", html_text(name),
                                  cell);
    }
  }
  return detail::format_text("<h2>{}</h2>\n<table><col><col><col>{}</table>\n",
                             html_text(section.heading), rows);
}

std::string cards_html(const Report& report) {
  using namespace detail;
  const Status& now = report.history.now;
  const auto card = [](const std::string& figure, const std::string& what) {
    return detail::format_text("<div><b>{}</b>{}</div>", html_text(figure), html_text(what));
  };
  std::string cards = card(state_text(now), "after " + duration_text(now.elapsed));
  if (report.core_seconds)
    cards +=
        card(core_time_text(*report.core_seconds), detail::format_text("on {} {}", now.ranks,
                                                                       now.tasks        ? "tasks"
                                                                       : now.ranks == 1 ? "rank"
                                                                                        : "ranks"));
  const auto largest = std::ranges::max_element(
      report.losses, {}, [](auto& loss) { return loss.second.core_seconds; });
  if (report.core_seconds && largest != report.losses.end() && largest->second.core_seconds > 0) {
    const double lost = largest->second.core_seconds;
    cards += card(detail::format_text("{:.0f}%", 100 * lost / std::max(lost, *report.core_seconds)),
                  loss_name(largest->first));
  }
  cards +=
      card(std::to_string(report.alerts.size()), report.alerts.size() == 1 ? "alert" : "alerts");
  return R"(<div class="cards">)" + cards + "</div>\n";
}

std::string charts_html(const Report& report) {
  const auto has_history = [](const RunHistory& run) {
    return run.front().elapsed < run.back().elapsed;
  };
  if (std::ranges::none_of(report.history.runs, has_history)) {
    return detail::format_text(R"(<h2>Charts</h2><p class="note">{}</p>)",
                               report.history.now.tasks
                                   ? "An array has none. The report of each task has its own."
                                   : "There are none without a history.");
  }
  return "<h2>Progress and throughput</h2>\n" + progress_charts(report) +
         "\n<h2>Ranks over time</h2>\n" + heat_map(report) +
         "\n<h2>The ETA against the real end</h2>\n" + eta_chart(report) + "\n";
}

}  // namespace

std::string report_html(const Report& report) {
  constexpr std::size_t most_rows = 40;
  const Status& now = report.history.now;
  const std::string title =
      html_text(now.job.empty() ? "Job report" : "Job " + detail::job_id_text(now));
  std::string body;
  for (const std::string& line : headlines_of(report)) body += "<p>" + html_text(line) + "</p>\n";
  body += cards_html(report) + charts_html(report);
  for (const Section& section : sections_of(report, most_rows)) body += section_html(section);
  return detail::format_text(R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="rankbar report 1">
<title>{0}</title>
<style>{1}</style>
<h1>{0}</h1>
{2}<footer>Made by rankbar. Times count from {3}, when the first run began.</footer>
</html>
)",
                             title, page_style, body, detail::timestamp_text(report.start, 0));
}

}  // namespace rankbar::cli
