#include "cli/job_table.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "alerts/finding.hpp"
#include "alerts/time_limit.hpp"
#include "os/clock.hpp"
#include "os/format.hpp"
#include "output/line.hpp"
#include "output/output.hpp"
#include "output/phrases.hpp"
#include "status/validity.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {

namespace {

using namespace detail;

struct Column {
  enum Index : std::size_t { id, name, state, program, done, eta, left, note, count };
};
using JobRow = std::array<std::string, Column::count>;

const BarStatus* main_bar_of(const Status& status) {
  if (const BarStatus* bar = last_to_end(status.bars)) return bar;
  const auto running = std::ranges::find(status.bars, State::running, &BarStatus::state);
  if (running != status.bars.end()) return &*running;
  // The last bar is often only that of saving the result.
  const auto longest = std::ranges::max_element(status.bars, {}, &BarStatus::elapsed);
  return longest == status.bars.end() ? nullptr : &*longest;
}

std::string note_of(const ListedJob& job, const BarStatus* bar) {
  const Status& status = job.status;
  if (status.cause.starts_with(pending_cause))
    return printable(status.cause.substr(pending_cause.size() + 1));
  std::vector<std::string> words;
  for (const Alert& alert : status.alerts) {
    if (is_last(status) && !outlasts_its_run(alert.kind)) continue;
    const bool needs_text = &alert == stall_of(status) || alert.kind == "quiet";
    words.push_back(
        alert.kind == "time_limit"
            ? "time is not enough"
            : printable(needs_text && standstill_text(status).empty() ? alert.text : alert.kind));
  }
  const bool is_notable =
      bar != nullptr && (ended_short(*bar) || bar->converged ||
                         (bar->state == State::failed && status.state != State::failed));
  return joined(
      {joined(words, ", "), standstill_text(status),
       status.cause == suspended_cause ? "" : printable(status.cause),
       status.exit_code > 0 && status.cause.empty() ? format_text("exit code {}", *status.exit_code)
                                                    : "",
       failed_steps_text(status), is_notable ? state_text(*bar) : "",
       bar != nullptr && bar->flat_for ? "the residual has stopped falling" : "",
       bar != nullptr && !bar->guessed.empty() ? "a guess" : "",
       is_last(status) ? duration_text(std::max(0.0, unix_time() - job.updated_at)) + " ago" : ""},
      ", ");
}

JobRow cells_of(const ListedJob& job) {
  const Status& status = job.status;
  const BarStatus* bar = main_bar_of(status);
  JobRow cells{printable(status.job), printable(job.name.empty() ? status.name : job.name),
               state_text(status), printable(status.program)};
  if (bar != nullptr) {
    if (cells[Column::program].empty() && bar->guessed.empty())
      cells[Column::program] = title_of(*bar);
    BarStatus counted = *bar;
    if (counted.limit) counted.total = std::exchange(counted.limit, std::nullopt);
    cells[Column::done] = joined(
        {percent_of(*bar), bar->fraction && !bar->total ? "" : count_text(counted, Digits::brief)},
        " ");
    cells[Column::eta] =
        status.eta ? EtaWriter().write_job(status).figure : EtaWriter().write(*bar).figure;
    if (cells[Column::eta].empty() && bar->at_most)
      cells[Column::eta] = "<" + duration_text(*bar->at_most);
  }
  if (status.time_left) cells[Column::left] = duration_text(std::max(1.0, *status.time_left));
  cells[Column::note] = note_of(job, bar);
  return cells;
}

/// Long names are cut first, and then the columns that say least go.
void fit(std::array<int, Column::count>& widths, int room) {
  constexpr int least_note = 18;
  const auto surplus = [&] {
    int used = std::min(widths[Column::note], least_note);
    for (std::size_t i = 0; i < Column::note; ++i) used += widths.at(i) > 0 ? widths.at(i) + 2 : 0;
    return used - room;
  };
  for (const Column::Index cut : {Column::name, Column::program, Column::id})
    widths.at(cut) -=
        std::clamp(surplus(), 0, std::max(0, widths.at(cut) - (cut == Column::id ? 14 : 8)));
  for (const Column::Index dropped : {Column::name, Column::program, Column::left}) {
    if (surplus() > least_note / 2) widths.at(dropped) = 0;
  }
}

}  // namespace

std::vector<std::string> job_table(const std::vector<ListedJob>& jobs,
                                   std::optional<WindowSize> window) {
  const std::size_t room = window && window->rows > 0
                               ? static_cast<std::size_t>(std::max(1, window->rows - 2))
                               : jobs.size();
  const std::size_t shown = jobs.size() > room ? room - 1 : jobs.size();
  std::vector<JobRow> rows{{"JOB", "NAME", "STATE", "PROGRAM", "DONE", "ETA", "LEFT", "NOTE"}};
  for (std::size_t i = 0; i < shown; ++i) rows.push_back(cells_of(jobs[i]));
  std::array<int, Column::count> widths{};
  for (const JobRow& row : rows) {
    for (std::size_t i = 0; i < Column::count; ++i)
      widths.at(i) = std::max(widths.at(i), width_of(row.at(i)));
  }
  for (const Column::Index text : {Column::name, Column::program})
    widths.at(text) = std::min(widths.at(text), 32);
  if (window) fit(widths, window->columns);

  std::vector<std::string> lines;
  for (const JobRow& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < Column::note; ++i) {
      const std::string text = shortened(row.at(i).empty() ? "-" : row.at(i), widths.at(i), {});
      if (widths.at(i) > 0)
        line += format_text("{}{:{}}", text, "", widths.at(i) - width_of(text) + 2);
    }
    line += row[Column::note];
    lines.push_back(line.substr(0, line.find_last_not_of(' ') + 1));
  }
  if (shown < jobs.size())
    lines.push_back(format_text("and {} more, which `rankbar status` lists", jobs.size() - shown));
  for (std::string& line : lines) line = window ? shortened(line, window->columns, {}) : line;
  return lines;
}

}  // namespace rankbar::cli
