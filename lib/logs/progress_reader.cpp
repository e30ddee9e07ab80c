#include "logs/progress_reader.hpp"

#include <algorithm>
#include <utility>

#include "logs/position.hpp"

namespace rankbar::cli {
namespace {

/// Without the codes that set a colour, move the cursor or name the window.
std::string without_escape_codes(std::string_view line) {
  std::string text;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const std::size_t escape = std::min(line.find('\x1b', at), line.size());
    text += line.substr(at, escape - at);
    at = escape + 1;
    const auto skip_while = [&](auto is_inside) {
      while (at < line.size() && is_inside(line[at])) ++at;
    };
    if (at < line.size() && line[at] == ']') {
      skip_while([](char one) { return one != '\a' && one != '\x1b'; });
      if (at < line.size() && line[at] == '\x1b') ++at;
    } else if (at < line.size() && line[at] == '[') {
      ++at;
      skip_while([](char one) { return one >= ' ' && one < '@'; });
    } else {
      skip_while([](char one) { return one >= ' ' && one < '0'; });
    }
  }
  return text;
}

}  // namespace

ProgressReader::ProgressReader(const ProgressRules& rules, const Options& options)
    : matcher_(std::make_shared<LineMatcher>(rules)), options_(options) {
  progress_.end = options.end;
  progress_.is_time = options.is_time || std::ranges::any_of(rules.lines, [](const Pattern& one) {
                        return one.regex().NamedCapturingGroups().contains("time");
                      });
}

void ProgressReader::set_plan(InputPlan plan) {
  plan_ = std::move(plan);
  if (!options_.end && !printed_end_) progress_.end = plan_.end;
}

// NOLINTNEXTLINE(misc-no-recursion): the second call has no codes
void ProgressReader::read_line(std::string_view line, int source) {
  source_ = source;
  const LineMatcher::Result& found = matcher_->match(line);
  if (found.has_escape_codes) return read_line(without_escape_codes(line), source);
  if (!found.words.empty()) read_table(found, line);
  for (const LineMatcher::Match& match : found.matches) apply(match, line);
}

void ProgressReader::apply(const LineMatcher::Match& match, std::string_view line) {
  if (match.counts_line) return move_to(progress_.position.value_or(0) + 1);
  const Measure measure = progress_.is_time ? Measure::time : Measure::steps;
  if (match.end) printed_end_ = position_in(match.end->in(line), measure);
  if (match.position) {
    const auto position = position_in(match.position->in(line), measure);
    if (position) move_to(*position);
    if (!position) bad_position_ = match.position->in(line).substr(0, 40);
  }
  if (printed_end_ && !options_.end) progress_.end = printed_end_;
  if (match.says_stopped) progress_.has_stopped = true;
  if (match.ends_run) {
    ++run_;
    run_has_started_ = false;
    columns_ = 0;
  }
}

void ProgressReader::read_table(const LineMatcher::Result& found, std::string_view line) {
  if (found.column) {
    columns_ = found.words.size();
    step_column_ = *found.column;
  } else if (found.words.size() == columns_) {
    const std::string_view word = found.words[step_column_].in(line);
    const bool is_whole =
        std::ranges::all_of(word, [](char one) { return one >= '0' && one <= '9'; });
    if (const auto step = is_whole ? position_in(word) : std::nullopt) move_to(*step);
  }
}

void ProgressReader::start_pass(double position) {
  if (progress_.moves > 0) {
    previous_pass_ = progress_;
    ++progress_.pass;
  }
  progress_.position = progress_.first = position;
  progress_.moves = 0;
  progress_.has_resumed = false;
  source_of_position_ = source_;
  lower_ = {};
}

/// A run that goes on where the last has ended, towards the same end, stays in the same pass.
void ProgressReader::start_run(double position) {
  const std::optional<double> given = options_.end ? options_.end : printed_end_;
  const std::optional<double> end = given ? given : plan_.end_from(run_, position);
  // If the run before has stopped early, the end moves.
  const bool same_end = end == progress_.end || (end && position < progress_.end);
  if (progress_.position != position || !same_end) start_pass(position);
  progress_.end = end;
}

/// One step back is a step that is tried again. Several that rise from there show that the higher
/// position was a stray number, or that the program has gone back to a checkpoint.
void ProgressReader::move_back_to(double position) {
  constexpr int convincing_length = 3;
  if (source_ != source_of_position_ || (lower_.length > 0 && position == lower_.last)) return;
  if (lower_.length == 0 || position < lower_.last) lower_ = {position, position, 0};
  last_rise_ = position - std::exchange(lower_.last, position);
  if (++lower_.length < convincing_length) return;
  progress_.has_resumed = std::min(progress_.first, lower_.first) > 1.5 * last_rise_;
  progress_.first = std::min(progress_.first, lower_.first);
  progress_.position = position;
  progress_.moves += std::exchange(lower_, {}).length;
}

void ProgressReader::move_to(double position) {
  ++progress_.lines;
  if (!std::exchange(run_has_started_, true)) return start_run(position);
  if (options_.may_start_again && position <= progress_.first && progress_.moves > 1 &&
      position < progress_.position)
    return start_pass(position);
  if (position < progress_.position) return move_back_to(position);
  // A time that is printed with few digits repeats itself when the steps become tiny.
  if (position == progress_.position && !progress_.is_time) return;
  if (progress_.end && position > *progress_.end && !plan_.runs.empty() && !options_.end) {
    // One such number may be from other output. If they rise, the input was misread.
    if (position <= std::exchange(past_the_end_, position).value_or(position)) return;
    plan_ = {};
    progress_.end.reset();
  }
  const double before = std::exchange(progress_.position, position).value_or(0);
  if (position > before) last_rise_ = position - before;
  if (position > before && before == progress_.first)
    progress_.has_resumed = progress_.first > (progress_.is_time ? 3 : 1.5) * last_rise_;
  ++progress_.moves;
  source_of_position_ = source_;
  lower_.length = 0;
}

}  // namespace rankbar::cli
