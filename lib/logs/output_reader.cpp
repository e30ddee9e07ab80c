#include "logs/output_reader.hpp"

#include <algorithm>

#include "logs/last_words.hpp"
#include "logs/position.hpp"

namespace rankbar::cli {
namespace {

std::int64_t position_lines_of(const std::optional<ProgressReader>& run) {
  return run ? run->state().positions.progress().lines : 0;
}

/// Tells the ranks of one output apart.
int source_with_label(int source, std::string_view label) {
  unsigned hash = 0;
  for (const char one : label)
    hash = one == ' ' ? hash : 31 * hash + static_cast<unsigned char>(one);
  return source + 8 * static_cast<int>(hash % (1 << 27));
}

}  // namespace

OutputReader::OutputReader(std::shared_ptr<Programs> programs, const Given& given,
                           FindPlan find_plan)
    : programs_(std::move(programs)), given_(given), find_plan_(std::move(find_plan)) {
  use_rules(nullptr);
}

OutputReader::OutputReader(std::shared_ptr<const ProgressRules> rules, const Given& given,
                           FindPlan find_plan)
    : given_(given), find_plan_(std::move(find_plan)) {
  use_rules(std::move(rules));
  start_run(std::nullopt);
}

void OutputReader::use_rules(std::shared_ptr<const ProgressRules> rules) {
  rules_ = std::move(rules);
  LineMatcher::Wanted wanted;
  if (rules_) wanted = {rules_->lines, rules_->column};
  std::vector<Meaning> meanings;
  const auto add = [&](const detail::Strings& texts, const Meaning& meaning) {
    wanted.texts.insert(wanted.texts.end(), texts.begin(), texts.end());
    meanings.resize(wanted.texts.size(), meaning);
  };
  if (!programs_) add(rules_->banners, {Meaning::banner});
  const std::size_t known = programs_ ? programs_->files.size() : 0;
  for (std::size_t i = 0; i < known; ++i) add(programs_->files[i]->banners, {Meaning::banner, i});
  for (std::size_t i = 0; i < known; ++i) add(programs_->files[i]->signs, {Meaning::sign, i});
  for (std::size_t i = 0; i < last_words.size(); ++i)
    add({std::string(last_words.at(i).text)}, {Meaning::last_words, i});
  matcher_ = std::make_shared<LineMatcher>(std::move(wanted));
  meanings_ = std::make_shared<const std::vector<Meaning>>(std::move(meanings));
}

std::string OutputReader::name_of_run() const {
  if (!run_) return "";
  const std::string_view own = run_->state().name.view();
  return own.empty() ? rules_->name : std::string(own);
}

void OutputReader::start_run(std::optional<std::size_t> program) {
  if (run_) {
    state_.earlier_runs.at(static_cast<std::size_t>(state_.runs - 1) %
                           state_.earlier_runs.size()) = {
        ShortText<64>(name_of_run()), run_->state().ending, run_->state().clock.elapsed()};
  }
  if (program && program != state_.program) use_rules(programs_->files.at(*program)->rules());
  state_ = {.program = program,
            .runs = state_.runs + 1,
            .earlier_runs = state_.earlier_runs,
            .previous_run = run_ ? run_->progress() : Progress{}};
  run_.emplace(rules_, given_);
  find_plan_again();
}

void OutputReader::find_plan_again() {
  if (run_ && find_plan_) run_->set_plan(find_plan_(*run_));
}

void OutputReader::restore(const State& state, const ProgressReader::State& run) {
  if (state.program) start_run(state.program);
  state_ = state;
  if (run_) run_->restore(run);
  find_plan_again();
}

bool OutputReader::starts_a_run(const Meaning& meaning, int source) {
  const bool has_ended = run_ && run_->state().ending != Ending::none;
  if (programs_ && meaning.index != state_.program) {
    // A program that has no banner, such as tqdm, may be a part of another.
    const bool gives_way =
        run_ && rules_->banners.empty() && !programs_->files[meaning.index]->banners.empty();
    return (meaning.kind == Meaning::banner || !run_ || has_ended || gives_way) &&
           programs_->is_usable(meaning.index);
  }
  // Every rank may print the banner, and it may come both in the output and in a log.
  return meaning.kind == Meaning::banner && state_.source_of_banner.value_or(source) == source &&
         (programs_ || state_.source_of_banner) &&
         (has_ended || position_lines_of(run_) > 0 || state_.are_of_the_scheduler);
}

void OutputReader::note_last_words(std::size_t index, std::string_view line) {
  const std::string_view cause = last_words.at(index).cause;
  const bool is_of_the_scheduler = !cause.empty() && index + 1 < last_words.size();
  // The first error is the cause of the later ones, unless the scheduler has ended the job.
  if (!state_.last_words.view().empty() && (state_.are_of_the_scheduler || !is_of_the_scheduler))
    return;
  state_.last_words =
      ShortText<160>(cause.empty() ? line.substr(line.find_first_not_of(" =")) : cause);
  state_.are_of_the_scheduler = is_of_the_scheduler;
  state_.lines_at_last_words = position_lines_of(run_);
}

void OutputReader::count_line(std::int64_t lines_before) {
  const std::int64_t lines = position_lines_of(run_);
  if (lines == lines_before) return void(++state_.lines_since_position);
  if (lines_before > 0) {
    state_.most_lines_between_positions =
        std::max(state_.most_lines_between_positions, state_.lines_since_position);
  }
  state_.lines_since_position = 0;
  // A program that the scheduler ends may still empty its buffer.
  if (!state_.last_words.view().empty() &&
      lines - state_.lines_at_last_words > (state_.are_of_the_scheduler ? 100 : 0)) {
    state_.last_words = {};
    state_.are_of_the_scheduler = false;
  }
}

// NOLINTNEXTLINE(misc-no-recursion): the second call has no codes
void OutputReader::read_line(std::string_view line, int source) {
  const LineMatcher::Result* found = &matcher_->match(line);
  if (found->has_escape_codes) return read_line(without_escape_codes(line), source);
  if (found->label_size > 0) source = source_with_label(source, line.substr(0, found->label_size));
  if (found->text) {
    const Meaning meaning = (*meanings_)[*found->text];
    if (meaning.kind == Meaning::last_words) {
      note_last_words(meaning.index, line);
    } else if (starts_a_run(meaning, source)) {
      start_run(programs_ ? std::optional(meaning.index) : std::nullopt);
      found = &matcher_->match(line);
    }
    if (meaning.kind == Meaning::banner && !state_.source_of_banner)
      state_.source_of_banner = source;
  }
  if (!run_) return;
  const std::int64_t lines_before = position_lines_of(run_);
  const bool had_input = !run_->state().input.view().empty();
  run_->read(*found, line, source);
  if (!had_input && !run_->state().input.view().empty()) find_plan_again();
  count_line(lines_before);
}

void OutputReader::read_unfinished_line(std::string_view line) {
  const std::string text = without_escape_codes(line);
  const LineMatcher::Result& found = matcher_->match(text);
  const std::size_t last_word = text.find_last_of(" \t,/|]") + 1;
  // No longer number could follow the end.
  const double end = run_ ? run_->progress().end.value_or(-1) : -1;
  const auto is_whole = [&](const Group group, const LineMatcher::Span& span) {
    return group >= Group::run_end || span.start + span.size < last_word ||
           position_in(span.in(text)) == end;
  };
  const bool are_all_whole = std::ranges::all_of(
      found.captures, [&](const auto& one) { return is_whole(one.name.group, one.span); });
  const std::int64_t lines_since_position = state_.lines_since_position;
  // A row of a table that lacks columns is passed over anyway, and its step is seldom the last.
  if (are_all_whole && found.words.size() != 1) read_line(text);
  state_.lines_since_position = std::min(state_.lines_since_position, lines_since_position);
}

void OutputReader::note_skipped_lines() {
  if (run_) run_->note_skipped_lines();
}

}  // namespace rankbar::cli
