#include "output/bar_row.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "output/phrases.hpp"
#include "status/claims.hpp"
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

TextStyle ink_of(const BarStatus& bar) {
  if (bar.state == State::failed) return TextStyle::bad;
  if (bar.state == State::stale || ended_short(bar) || (bar.total && bar.count > *bar.total))
    return TextStyle::warning;
  return bar.state == State::running ? TextStyle::busy : TextStyle::good;
}

void add_bar(Line& line, const BarStatus& bar, int columns, TerminalFeatures look) {
  // Without colour the part still to do needs a shape of its own.
  const std::string_view full = look.unicode ? "━" : "#";
  const std::string_view empty = look.unicode ? "─" : "-";
  int before = 0;
  int halves = 0;
  if (bar.fraction) {
    halves = static_cast<int>(*bar.fraction * 2 * columns);
  } else if (bar.state == State::running) {  // no length: a short piece wanders to and fro
    const int way = columns - 3;
    halves = 6;
    before = way - std::abs(way - static_cast<int>(std::fmod(bar.elapsed * 5, 2 * way)));
  }
  const bool tip = look.unicode && halves % 2 == 1;
  line.add(repeated(empty, before), TextStyle::faint)
      .add(repeated(full, halves / 2) + (tip ? "╾" : ""), ink_of(bar))
      .add(repeated(empty, columns - before - halves / 2 - (tip ? 1 : 0)), TextStyle::faint);
}

/// The text to the right of the bar. Each piece brings its own gap.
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
                         int columns, int title_columns, TerminalFeatures look) {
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
    // It takes the place of the rate, and outlasts it in a narrow window.
    numbers.time.insert(0, after("  ", standstill_text(status)));
  } else {
    numbers.time = "  " + state_text(bar);
    if (!status.tasks) numbers.time += " after " + duration_text(bar.elapsed);
  }
  std::string percent = percent_of(bar);
  if (!percent.empty()) percent = fmt::format(" {:>4}", percent);

  const auto fallback = [&] {
    return columns - title_columns - width_of(percent) - numbers.width();
  };
  for (std::string* extra : {&numbers.finishers, &numbers.range, &numbers.per_rank}) {
    if (fallback() <= narrowest_bar) extra->clear();
  }
  const int full_title = title_columns;
  const bool has_bar = fallback() > narrowest_bar;
  if (has_bar) bar_columns_ = std::min(bar_columns_, fallback() - 1);
  title_columns =
      std::max(title_columns + std::min(0, fallback()), std::min(title_columns, shortest_title));
  for (std::string* piece : {&numbers.rate, &numbers.unit}) {
    if (fallback() < 0) piece->clear();
  }
  title_columns = std::clamp(title_columns + fallback(), 0, full_title);
  if (fallback() < 0) percent.clear();

  Line line(columns, look);
  const std::string title = shortened(title_of(bar), title_columns, look);
  line.add(title, TextStyle::strong)
      .add(repeated(" ", title_columns - width_of(title)))
      .add(percent, TextStyle::strong);
  if (has_bar) add_bar(line.add(" "), bar, bar_columns_, look);
  line.add(line.bytes().empty() ? numbers.count.substr(2) : numbers.count)
      .add(numbers.unit)
      .add(numbers.rate)
      .add(numbers.time, bar.state == State::running ? TextStyle::strong : ink_of(bar))
      .add(numbers.range, TextStyle::faint)
      .add(numbers.coverage, TextStyle::warning)
      .add(numbers.finishers + numbers.per_rank, TextStyle::faint);
  return line.bytes();
}

}  // namespace rankbar::detail
