// How a ProgressReader takes in each group of a line.

#include "logs/progress_reader.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "logs/dates.hpp"
#include "logs/position.hpp"

namespace rankbar::cli {
namespace {

bool is_nan_or_infinite(std::string_view number) {
  const char last = number.empty() ? '0' : number.back();
  return (last < '0' || last > '9') && !std::isfinite(value_in_text(number).value_or(0));
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

}  // namespace

ProgressReader::ProgressReader(std::shared_ptr<const ProgressRules> rules, const Given& given)
    : rules_(std::move(rules)),
      given_(given),
      has_dates_(rules_->has(Group::date)),
      has_time_(has_dates_ || rules_->has(Group::time)),
      state_{.positions = {given.is_time || has_time_, rules_->may_start_again}} {
  if (given.target) state_.criteria.set_target("", *given.target);
}

void ProgressReader::read(const LineMatcher::Result& found, std::string_view line, int source) {
  source_ = source;
  field_ = {};
  if (state_.awaited) {
    const std::string_view text = trimmed(line);
    read_fact(*std::exchange(state_.awaited, std::nullopt), text.substr(text.rfind(' ') + 1));
  }
  if (rules_->may_start_again && found.captures.size() > 2 && is_of_another_bar(found, line))
    return;
  if (!found.words.empty()) read_table(found, line);
  for (const auto& [name, span] : found.captures) apply(name, span.in(line), line);
  if (state_.has_new_time) mark();
}

/// Bars such as tqdm's each have their own end and clock, and an evaluation's may run inside that
/// of the training. A bar is followed until it ends, or until another has run far longer.
bool ProgressReader::is_of_another_bar(const LineMatcher::Result& found, std::string_view line) {
  std::optional<double> end;
  std::optional<double> clock;
  bool has_epoch = false;
  for (const auto& [name, span] : found.captures) {
    if (name.group == Group::end) end = position_in(span.in(line));
    if (name.group == Group::clock) clock = duration_in(span.in(line));
    has_epoch = has_epoch || name.group == Group::epoch;
  }
  if (!end || !clock) return false;
  if (state_.run_has_started &&
      (end != state_.facts[Group::end] || has_epoch != state_.epoch.has_value())) {
    if (progress().is_far_from_the_end() && *clock <= 3 * state_.clock_of_bar + 10) return true;
    state_.run_has_started = false;
    state_.epoch.reset();
  }
  state_.clock_of_bar = state_.epoch ? state_.clock.seconds().value_or(0) : *clock;
  return false;
}

void ProgressReader::apply(const GroupName& named, std::string_view text, std::string_view line) {
  using enum Group;
  const Group group = named.group;
  if (group >= epoch && group <= finished) return read_position(group, text);
  if (is_fact(group)) return read_fact(group, text);
  if (group >= started && group <= duration) return read_clock(group, text);
  if (group >= run_end) return read_ending(group, line);
  if (group == diverged || (group != field && group < Group::name && is_nan_or_infinite(text)))
    note_divergence();
  const auto size = [&] {
    const std::optional<double> value = value_in_text(text);
    return value ? std::optional(std::abs(*value)) : std::nullopt;
  };
  if (group == length) state_.length = position_in(text);
  if (group == field) field_ = text;
  if (group == Group::name) state_.name = ShortText<64>(text);
  if (group == input) state_.input = ShortText<256>(text);
  if (group == target && !given_.target)
    state_.criteria.set_target(field_.empty() ? named.criterion : field_, size().value_or(0));
  if (group == inner_residual) state_.inner_residual = size();
  if (const auto value = group == residual ? size() : std::nullopt) {
    field_.empty() ? state_.criteria.set_residual(named.criterion, *value)
                   : state_.criteria.set_first_residual(field_, *value);
  }
  if (group == inner) {
    const std::optional<double> count = position_in(text);
    if (count < state_.inner) state_.iterations.clear();
    state_.inner = count;
    state_.has_new_iteration = true;
    state_.positions.count_line();
  }
}

void ProgressReader::read_fact(Group fact, std::string_view text) {
  std::optional<double>& value = state_.facts[fact];
  if (is_flag(fact)) {
    value = 1;
  } else if (text.empty()) {
    state_.awaited = fact;
  } else if (has_dates_ && (fact == Group::start || fact == Group::end)) {
    value = date_in(text, rules_->date_formats, calendar_in(facts()));
  } else {
    value = position_in(text, state_.positions.progress().is_time ? Measure::time : Measure::steps);
  }
}

void ProgressReader::read_position(Group group, std::string_view text) {
  const Progress& now = state_.positions.progress();
  if (group == Group::finished) {
    const std::optional<double> steps = facts()[Group::end];
    if (state_.epoch && steps) return move_to((*state_.epoch - state_.first_epoch + 1) * *steps);
    return move_to(state_.begun.value_or(now.position.value_or(0) + 1));
  }
  const bool is_time = group == Group::time || (now.is_time && !has_time_);
  const std::optional<double> value =
      group == Group::date ? date_in(text, rules_->date_formats, calendar_in(facts()))
                           : position_in(text, is_time ? Measure::time : Measure::steps);
  if (!value) {
    state_.bad_position = ShortText<40>(text);
  } else if (group == Group::epoch) {
    state_.epoch = value;
    state_.first_epoch = std::min(state_.first_epoch, *value);
  } else if (group == Group::begun) {
    if (std::exchange(state_.begun, value) != value) move_to(std::max(0.0, *value - 1));
  } else if (group == Group::step && has_time_) {
    state_.step = value;
  } else if (const auto steps = state_.epoch ? facts()[Group::end] : std::nullopt) {
    move_to((*state_.epoch - state_.first_epoch) * *steps + *value);
  } else {
    move_to(*value);
  }
}

void ProgressReader::read_clock(Group group, std::string_view text) {
  const bool is_date = group == Group::started || group == Group::timestamp;
  const auto value = is_date ? date_in(text, rules_->timestamp_formats) : duration_in(text);
  const Progress& now = state_.positions.progress();
  if (group == Group::started && now.position && source_ == state_.positions.source()) {
    // A restart has appended to the log, and the time in between was no work.
    state_.previous_pass = progress();
    state_.positions.start_pass(*now.position, source_);
    state_.clock = {};
    state_.steps.clear();
    state_.run_has_started = false;
    state_.ending = Ending::none;
  }
  // Each rank may print the time of the same step.
  if (!value || (now.position && source_ != state_.positions.source())) return;
  state_.clock.read(group, *value, now.moves > 0 ? now.last_rise : 1);
  state_.has_new_time = group != Group::started && group != Group::duration;
}

void ProgressReader::read_ending(Group group, std::string_view line) {
  if (group == Group::run_end) {
    ++state_.run;
    state_.run_has_started = false;
    state_.columns = 0;
  } else if (group == Group::converged || group == Group::unconverged) {
    state_.converged = group == Group::converged;
  } else {
    const Ending ending = group == Group::complete  ? Ending::complete
                          : group == Group::stopped ? Ending::stopped
                                                    : Ending::failed;
    if (ending == Ending::failed && state_.ending != ending)
      state_.failure = ShortText<160>(trimmed(line));
    state_.ending = std::max(state_.ending, ending);
  }
}

void ProgressReader::read_table(const LineMatcher::Result& found, std::string_view line) {
  auto& wanted = state_.wanted_columns;
  std::size_t& count = state_.wanted_column_count;
  if (found.is_header) {
    state_.columns = found.words.size();
    count = 1;
    for (std::size_t i = 0; i < found.words.size(); ++i) {
      const std::string_view word = found.words[i].in(line);
      const auto other = rules_->columns.find(word);
      if (word == rules_->column) wanted[0] = {i, Group::step};
      if (other != rules_->columns.end() && count < wanted.size())
        wanted.at(count++) = {i, other->second};
    }
  } else if (found.words.size() == state_.columns) {
    const std::string_view step = found.words[wanted[0].index].in(line);
    if (!std::ranges::all_of(step, [](char one) { return one >= '0' && one <= '9'; })) return;
    for (const auto& [index, group] : std::span(wanted).first(count))
      apply({group}, found.words[index].in(line), line);
  }
}

void ProgressReader::note_divergence() {
  if (!state_.diverged_at) state_.diverged_at = progress().count();
  state_.lines_at_divergence = state_.positions.progress().lines;
}

/// A run that goes on where the last has ended, or that was planned with it, stays in the same
/// pass. Returns whether this one does.
bool ProgressReader::start_run(double step) {
  const Progress& now = state_.positions.progress();
  const std::optional<double> printed = std::exchange(state_.length, std::nullopt);
  const InputPlan::Run* planned = planned_run();
  if (planned != nullptr && printed && planned->steps && planned->steps != printed)
    state_.is_off_plan = true;
  auto steps = planned_run() != nullptr ? plan_->steps_from(state_.run, step) : std::nullopt;
  const bool is_in_stage =
      steps && state_.run > 0 && plan_->stage_of(state_.run - 1) == plan_->stage_of(state_.run);
  if (!steps) steps = printed;
  const bool has_own_end = given_.end || facts()[Group::end] || (!steps && !state_.end_of_runs);
  const bool goes_on =
      now.position && (is_in_stage || (has_own_end && now.position == step + state_.offset));
  if (!goes_on && now.moves > 0) state_.previous_pass = progress();
  state_.offset = goes_on ? *now.position - step : 0;
  state_.end_of_runs = steps ? std::optional(step + state_.offset + *steps) : std::nullopt;
  return goes_on;
}

void ProgressReader::move_to(double position) {
  PositionTracker& positions = state_.positions;
  const Progress& now = positions.progress();
  positions.count_line();
  const std::int64_t pass = now.pass;
  if (!std::exchange(state_.run_has_started, true)) {
    if (start_run(position)) return;
    positions.start_pass(position, source_);
    state_.steps.clear();
  } else {
    position += state_.offset;
    if (state_.end_of_runs && position > *state_.end_of_runs && !given_.end) {
      // One such number may be from other output. If they rise, the input was misread.
      if (position <= std::exchange(state_.past_the_end, position).value_or(position)) return;
      state_.is_off_plan = true;
      state_.end_of_runs.reset();
    }
    if (rules_->may_start_again && position <= now.first) state_.previous_pass = progress();
    const double before = now.position.value_or(0);
    if (!positions.move_to(position, source_)) return;
    if (now.pass != pass || position < before) state_.steps.clear();
  }
  state_.has_new_position = true;
  state_.criteria.start_step();
  // A program that goes on has got over an error, or over a NaN as a trainer does that skips a
  // step.
  if (state_.ending != Ending::stopped) state_.ending = Ending::none;
  if (now.lines > state_.lines_at_divergence + 2) state_.diverged_at.reset();
}

void ProgressReader::note_skipped_lines() {
  state_.has_skipped = true;
  state_.has_new_position = state_.has_new_iteration = state_.has_new_time = false;
  state_.awaited.reset();
}

/// A position and a time make a mark, in whichever order they are printed.
void ProgressReader::mark() {
  const double seconds = state_.clock.seconds().value_or(0);
  if (std::exchange(state_.has_new_iteration, false)) {
    const double count = state_.inner.value_or(0);
    state_.iterations.add({seconds, count, detail::to_count(count), state_.inner_residual},
                          !state_.has_skipped);
    state_.has_new_time = false;
  }
  if (!std::exchange(state_.has_new_position, false)) return;
  const Progress& now = state_.positions.progress();
  const Convergence worst = state_.criteria.worst();
  state_.steps.add(
      {seconds, now.position.value_or(0),
       state_.step ? detail::to_count(*state_.step) : now.count(),
       worst.residual ? std::optional(*worst.residual / worst.target.value_or(1)) : std::nullopt},
      !std::exchange(state_.has_skipped, false) && now.moves <= state_.moves_at_mark + 1);
  state_.moves_at_mark = now.moves;
  state_.has_new_time = false;
}

}  // namespace rankbar::cli
