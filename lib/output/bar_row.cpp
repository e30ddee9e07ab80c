#include "output/bar_row.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "os/format.hpp"
#include "output/phrases.hpp"
#include "status/validity.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

constexpr int widest_bar = 30;
constexpr int narrowest_bar = 8;
constexpr int shortest_title = 8;

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TextStyle style_of(const BarStatus& bar) {
  if (bar.state == State::failed) return TextStyle::bad;
  if (bar.state == State::stale || bar.state == State::stopped || ended_short(bar) ||
      bar.converged == false || (bar.total && bar.count > *bar.total))
    return TextStyle::warning;
  return bar.state == State::running ? TextStyle::busy : TextStyle::good;
}

void add_bar(Line& line, const BarStatus& bar, int columns, TerminalFeatures features) {
  // Without colour the part still to do needs a shape of its own.
  const std::string_view full = features.unicode ? "━" : "#";
  const std::string_view empty = features.unicode ? "─" : "-";
  int before = 0;
  int halves = 0;
  if (bar.converged == true) {
    halves = 2 * columns;
  } else if (bar.fraction) {
    halves = static_cast<int>(*bar.fraction * 2 * columns);
  } else if (bar.state == State::running) {  // no total: a short segment moves back and forth
    const int way = columns - 3;
    halves = 6;
    before = way - std::abs(way - static_cast<int>(std::fmod(bar.elapsed * 5, 2 * way)));
  }
  const bool tip = features.unicode && halves % 2 == 1;
  line.add(repeated(empty, before), TextStyle::faint)
      .add(repeated(full, halves / 2) + (tip ? "╾" : ""), style_of(bar))
      .add(repeated(empty, columns - before - halves / 2 - (tip ? 1 : 0)), TextStyle::faint);
}

/// The text to the right of the bar. Each piece includes its leading spaces.
struct Numbers {
  std::string count, unit, rate, time, range, coverage, finishers, per_rank;

  int width() const {
    return width_of(count + unit + rate + time + range + coverage + finishers + per_rank);
  }
};

std::string after(std::string_view gap, const std::string& text) {
  return text.empty() ? "" : std::string(gap) + text;
}

}  // namespace

std::string BarRow::draw(const BarStatus& bar, const EtaText& eta, const Status& status,
                         int columns, int title_columns, TerminalFeatures features) {
  if (std::exchange(columns_, columns) != columns) bar_columns_ = widest_bar;
  Numbers numbers{after("  ", count_text(bar, Digits::brief)),
                  after(" ", printable(bar.unit)),
                  after("  ", rate_text(bar.rate, bar.unit, bar.divisor)),
                  after("  ETA ", eta.figure),
                  eta.range.empty() ? "" : " (" + eta.range + ")",
                  after("  ", coverage_text(bar, status)),
                  after("  ", finishers_text(bar, status)),
                  after("  ", per_rank_text(bar, Digits::brief))};
  if (bar.state == State::running) {
    // Shown in place of the rate, but as part of `time`, which a narrow window never drops.
    (numbers.time.empty() ? numbers.time : numbers.range) += after("  ", at_most_text(bar));
    numbers.time.insert(0, after("  ", standstill_text(status)));
  } else {
    numbers.time = "  " + state_text(bar);
    if (!status.tasks) numbers.time += " after " + duration_text(bar.elapsed);
  }
  std::string percent = percent_of(bar);
  if (!percent.empty()) percent = format_text(" {:>4}", percent);

  const auto spare_columns = [&] {
    return columns - title_columns - width_of(percent) - numbers.width();
  };
  for (std::string* extra : {&numbers.finishers, &numbers.range, &numbers.per_rank}) {
    if (spare_columns() <= narrowest_bar) extra->clear();
  }
  const int full_title = title_columns;
  const bool has_bar = spare_columns() > narrowest_bar;
  if (has_bar) bar_columns_ = std::min(bar_columns_, spare_columns() - 1);
  title_columns = std::max(title_columns + std::min(0, spare_columns()),
                           std::min(title_columns, shortest_title));
  for (std::string* piece : {&numbers.rate, &numbers.unit}) {
    if (spare_columns() < 0) piece->clear();
  }
  title_columns = std::clamp(title_columns + spare_columns(), 0, full_title);
  if (spare_columns() < 0) percent.clear();

  Line line(columns, features);
  const std::string title = shortened(title_of(bar), title_columns, features);
  line.add(title, TextStyle::strong)
      .add(repeated(" ", title_columns - width_of(title)))
      .add(percent, TextStyle::strong);
  if (has_bar) add_bar(line.add(" "), bar, bar_columns_, features);
  line.add(line.bytes().empty() ? numbers.count.substr(2) : numbers.count)
      .add(numbers.unit)
      .add(numbers.rate)
      .add(numbers.time, bar.state == State::running ? TextStyle::strong : style_of(bar))
      .add(numbers.range, TextStyle::faint)
      .add(numbers.coverage, TextStyle::warning)
      .add(numbers.finishers + numbers.per_rank, TextStyle::faint);
  return line.bytes();
}

}  // namespace rankbar::detail
