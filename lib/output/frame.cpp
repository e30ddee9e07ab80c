#include "output/frame.hpp"

#include <algorithm>

#include "os/format.hpp"
#include "output/hardware_text.hpp"
#include "output/phrases.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

constexpr int most_ended_bars = 3;

/// Breaks a sentence at spaces, into at most three indented lines.
void add_sentence(std::vector<std::string>& lines, std::string_view text, int columns,
                  TextStyle style, TerminalFeatures features) {
  for (int count = 1; !text.empty(); ++count) {
    std::size_t end = text.size();
    while (count < 3 && width_of(text.substr(0, end)) > columns - 2) {
      const std::size_t space = text.rfind(' ', end - 1);
      if (space == std::string_view::npos || space == 0) break;
      end = space;
    }
    lines.push_back(Line(columns, features).add("  ").add(text.substr(0, end), style).bytes());
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

/// As many whole pieces as fit.
std::string metrics_line(const BarStatus& bar, int columns, TerminalFeatures features) {
  Line line(columns, features);
  for (const std::string& text : metric_texts(bar, Digits::brief)) {
    if (line.bytes().empty() || width_of(text) + 2 <= line.room()) line.add("  ").add(text);
  }
  return line.bytes();
}

std::vector<const BarStatus*> bars_to_show(const Status& status, int rows) {
  std::vector<const BarStatus*> shown;
  for (const BarStatus& bar : status.bars) {
    if (bar.state == State::running && std::ssize(shown) < rows) shown.push_back(&bar);
  }
  const auto most = std::min<std::ptrdiff_t>(rows, std::ssize(shown) + most_ended_bars);
  for (std::size_t i = status.bars.size(); i-- > 0 && std::ssize(shown) < most;) {
    if (status.bars[i].state != State::running) shown.push_back(&status.bars[i]);
  }
  std::ranges::sort(shown);
  return shown;
}

}  // namespace

std::vector<std::string> Frame::draw(const Status& status, WindowSize room) {
  if (room.rows < 1 || room.columns < 1) return {};
  const std::vector<EtaText> etas = etas_.write(status.bars);
  std::vector<std::string> notes;
  add_sentence(notes, earlier_run_text(status, etas_.write_job(status)), room.columns,
               TextStyle::plain, features_);
  add_sentence(notes, tasks_text(status), room.columns, TextStyle::plain, features_);
  add_sentence(notes, age_text(status), room.columns, TextStyle::warning, features_);
  for (const Alert& alert : status.alerts) {
    add_sentence(notes, printable(alert.text), room.columns, TextStyle::warning, features_);
  }
  add_sentence(notes, hardware_text(status), room.columns, TextStyle::faint, features_);
  const auto running = std::ranges::count(status.bars, State::running, &BarStatus::state);
  int rows = std::max(1, room.rows - static_cast<int>(notes.size()));
  if (running > rows && rows > 1) {
    --rows;
    add_sentence(notes, format_text("{} more bars are running", running - rows), room.columns,
                 TextStyle::faint, features_);
  }

  const std::vector<const BarStatus*> shown = bars_to_show(status, rows);
  int title_columns = 0;
  for (const BarStatus* bar : shown) {
    title_columns = std::max(title_columns, width_of(title_of(*bar)));
  }
  std::vector<std::string> lines;
  const std::vector<BarId> ids = ids_of(status.bars);
  std::map<BarId, BarRow> kept;
  auto spare_rows = rows - std::ssize(shown);
  for (const BarStatus* bar : shown) {
    const auto index = static_cast<std::size_t>(bar - status.bars.data());
    BarRow& row = kept[ids[index]] = rows_[ids[index]];
    lines.push_back(row.draw(*bar, etas[index], status, room.columns, title_columns, features_));
    const std::string metrics = metrics_line(*bar, room.columns, features_);
    if (bar->state == State::running && !metrics.empty() && spare_rows-- > 0)
      lines.push_back(metrics);
  }
  rows_ = std::move(kept);
  lines.insert(lines.end(), notes.begin(), notes.end());
  lines.resize(std::min(lines.size(), static_cast<std::size_t>(room.rows)));
  return lines;
}

}  // namespace rankbar::detail
