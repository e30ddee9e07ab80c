#include "cli/run/progress_reader.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

namespace rankbar::cli {
namespace {

std::vector<std::string_view> words_in(std::string_view line) {
  std::vector<std::string_view> words;
  for (std::size_t end = 0;;) {
    const std::size_t start = line.find_first_not_of(" \t", end);
    if (start == std::string_view::npos) return words;
    end = line.find_first_of(" \t", start);
    words.push_back(line.substr(start, end - start));
  }
}

bool is_number(std::string_view word) {
  double ignored = 0;
  return std::from_chars(word.data(), word.data() + word.size(), ignored).ptr ==
         word.data() + word.size();
}

}  // namespace

ProgressReader::ProgressReader(ProgressRules rules, const Options& options)
    : rules_(std::move(rules)), options_(options) {
  progress_.end = options.end;
  progress_.is_time = options.is_time || std::ranges::any_of(rules_.lines, [](const Pattern& one) {
                        return one.regex().NamedCapturingGroups().contains("time");
                      });
}

void ProgressReader::set_plan(InputPlan plan) {
  plan_ = std::move(plan);
  if (!options_.end && !printed_end_) progress_.end = plan_.end;
}

void ProgressReader::read_line(std::string_view line) {
  if (!rules_.column.empty()) read_table(line);
  for (const Pattern& pattern : rules_.lines) {
    if (const auto groups = pattern.search(line)) apply(pattern, *groups);
  }
}

void ProgressReader::apply(const Pattern& pattern, const Pattern::Groups& groups) {
  if (pattern.regex().NumberOfCapturingGroups() == 0)
    return move_to(progress_.position.value_or(0) + 1);
  if (groups.contains("end")) printed_end_ = position_in(groups.at("end"));
  for (const char* name : {"step", "time", ""}) {
    if (!groups.contains(name)) continue;
    const auto position = position_in(groups.at(name));
    if (position) move_to(*position);
    if (!position) bad_position_ = groups.at(name).substr(0, 40);
    break;
  }
  if (printed_end_ && !options_.end) progress_.end = printed_end_;
  if (groups.contains("run_end")) {
    ++run_;
    run_has_started_ = false;
    columns_ = 0;
  }
}

/// A header has the column's name and no number. A row has as many numbers as the header has words.
void ProgressReader::read_table(std::string_view line) {
  if (columns_ == 0 && line.find(rules_.column) == std::string_view::npos) return;
  const std::vector<std::string_view> words = words_in(line);
  const auto column = std::ranges::find(words, rules_.column);
  if (column != words.end() && std::ranges::none_of(words, is_number)) {
    columns_ = words.size();
    step_column_ = static_cast<std::size_t>(column - words.begin());
  } else if (columns_ > 0 && words.size() == columns_ && std::ranges::all_of(words, is_number) &&
             words[step_column_].find_first_not_of("0123456789") == std::string_view::npos) {
    if (const auto step = position_in(words[step_column_])) move_to(*step);
  }
}

void ProgressReader::start_pass(double position) {
  if (progress_.moves > 0) ++progress_.pass;
  progress_.position = progress_.first = position;
  progress_.moves = 0;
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

void ProgressReader::move_to(double position) {
  if (!std::exchange(run_has_started_, true)) return start_run(position);
  // Any other step back is a step that is tried again, or a line from a file that lags behind.
  if (options_.may_start_again && position <= progress_.first && progress_.moves > 1)
    return start_pass(position);
  if (position <= progress_.position) return;
  if (progress_.end && position > *progress_.end && !plan_.runs.empty() && !options_.end) {
    // One such number may be from other output. If they rise, the input was misread.
    if (position <= std::exchange(past_the_end_, position).value_or(position)) return;
    plan_ = {};
    progress_.end.reset();
  }
  last_rise_ = position - std::exchange(progress_.position, position).value_or(0);
  ++progress_.moves;
}

}  // namespace rankbar::cli
