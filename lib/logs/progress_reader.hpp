#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "logs/criteria.hpp"
#include "logs/input_plan.hpp"
#include "logs/line_matcher.hpp"
#include "logs/log_clock.hpp"
#include "logs/position_tracker.hpp"
#include "logs/track.hpp"

namespace rankbar::cli {

/// What the user has said about a run. It wins over what the program says.
struct Given {
  std::optional<double> end = std::nullopt;
  bool is_time = false;  // for a group that has no name
  std::optional<double> target = std::nullopt;
  std::optional<double> limit = std::nullopt;
};

/// Turns the matched lines of one run of one program into Progress. It reads no file and no clock.
/// A copy goes on from the same place.
class ProgressReader {
 public:
  /// All that it has learnt from the lines, as plain bytes that can be stored.
  struct State {
    PositionTracker positions{false, false};
    Facts facts = {};
    Criteria criteria = {};
    LogClock clock = {};
    Track steps = {};               // of this pass, by the log's clock
    Track iterations = {};          // inside this step, likewise
    bool has_new_position = false;  // since the last mark
    bool has_new_iteration = false;
    bool has_new_time = false;
    bool has_skipped = false;
    std::int64_t moves_at_mark = 0;
    double clock_of_bar = 0;  // see `is_of_another_bar`
    Progress previous_pass = {};

    std::size_t run = 0;  // of the input's
    bool run_has_started = false;
    bool is_off_plan = false;
    double offset = 0;                            // steps that a reset of the counter has hidden
    std::optional<double> length = std::nullopt;  // of the next run, as printed
    std::optional<double> end_of_runs = std::nullopt;
    std::optional<double> past_the_end = std::nullopt;  // a position that was not believed

    std::optional<double> step = std::nullopt;   // beside a time
    std::optional<double> begun = std::nullopt;  // the step that is under way
    std::optional<double> epoch = std::nullopt;
    double first_epoch = 1;
    std::optional<double> inner = std::nullopt;
    std::optional<double> inner_residual = std::nullopt;
    std::optional<Group> awaited = std::nullopt;  // a fact whose number is on the next line

    std::size_t columns = 0;  // of the last header; 0 outside a table
    struct Column {
      std::size_t index = 0;
      Group group = Group::step;
    };
    std::array<Column, 8> wanted_columns = {};
    std::size_t wanted_column_count = 0;

    Ending ending = Ending::none;
    std::optional<bool> converged = std::nullopt;
    std::optional<std::int64_t> diverged_at = std::nullopt;
    std::int64_t lines_at_divergence = 0;
    ShortText<160> failure = {};      // the line that says so
    ShortText<64> name = {};          // that the program gives itself
    ShortText<256> input = {};        // that it says it reads
    ShortText<40> bad_position = {};  // the last text that should have been a position
  };

  ProgressReader(std::shared_ptr<const ProgressRules> rules, const Given& given);

  /// `source` tells outputs and ranks apart.
  void read(const LineMatcher::Result& found, std::string_view line, int source);
  /// For when lines have been left out.
  void note_skipped_lines();
  void set_plan(std::shared_ptr<const InputPlan> plan) { plan_ = std::move(plan); }

  Progress progress() const;
  /// Of what `progress` shows, by the log's clock.
  std::vector<Mark> marks() const;
  /// Null if the input has not been found.
  const InputPlan* plan() const { return plan_.get(); }
  const ProgressRules& rules() const { return *rules_; }
  const State& state() const { return state_; }
  void restore(const State& state) { state_ = state; }

 private:
  bool is_of_another_bar(const LineMatcher::Result& found, std::string_view line);
  void apply(const GroupName& named, std::string_view text, std::string_view line);
  void read_fact(Group fact, std::string_view text);
  void read_position(Group group, std::string_view text);
  void read_ending(Group group, std::string_view line);
  void read_table(const LineMatcher::Result& found, std::string_view line);
  void read_clock(Group group, std::string_view text);
  void note_divergence();
  void move_to(double position);
  bool start_run(double step);
  void mark();

  Facts facts() const;
  const InputPlan::Run* planned_run() const;
  void add_end(Progress& progress, const Facts& facts) const;
  void add_convergence(Progress& progress, const Facts& facts) const;

  std::shared_ptr<const ProgressRules> rules_;
  Given given_;
  std::shared_ptr<const InputPlan> plan_;
  bool has_dates_;
  bool has_time_;  // in a group of its own, so that a step is only a count beside it
  State state_;
  int source_ = 0;          // of the line that is being read
  std::string_view field_;  // likewise
};

}  // namespace rankbar::cli
