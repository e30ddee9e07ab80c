#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "cli/run/input_plan.hpp"
#include "cli/run/program_file.hpp"

namespace rankbar::cli {

/// How far a program says that it is.
struct Progress {
  std::int64_t pass = 1;  // rises when the positions start again, or aim at a new end
  std::optional<double> position = std::nullopt;
  double first = 0;        // the pass's first position, which was reached before it was measured
  std::int64_t moves = 0;  // how often the position has risen since
  std::optional<double> end = std::nullopt;
  bool is_time = false;  // the position is not a count of steps

  bool operator==(const Progress&) const = default;
};

/// Turns a program's lines into Progress. It reads no file and no clock.
class ProgressReader {
 public:
  struct Options {
    std::optional<double> end = std::nullopt;  // the user's, which wins over the program's
    bool is_time = false;                      // for a group that has no name
    bool may_start_again = false;              // a return to the first position starts a new pass
  };

  ProgressReader(ProgressRules rules, const Options& options);

  void read_line(std::string_view line);
  void set_plan(InputPlan plan);
  /// A solver that adapts its time step stops at the step that is nearest to its end.
  bool is_within_a_step_of_the_end() const {
    return progress_.is_time && progress_.position && progress_.end &&
           *progress_.position + last_rise_ >= *progress_.end;
  }

  const Progress& progress() const { return progress_; }
  /// The text of the last group that should have been a position and was not.
  const std::optional<std::string>& bad_position() const { return bad_position_; }

 private:
  void apply(const Pattern& pattern, const Pattern::Groups& groups);
  void read_table(std::string_view line);
  void start_run(double position);
  void start_pass(double position);
  void move_to(double position);

  const ProgressRules rules_;
  const Options options_;
  InputPlan plan_;
  Progress progress_;
  std::optional<double> printed_end_;
  std::optional<std::string> bad_position_;
  std::optional<double> past_the_end_;  // a position that was not believed
  double last_rise_ = 0;
  std::size_t run_ = 0;
  bool run_has_started_ = false;
  std::size_t columns_ = 0;  // of the last header; 0 outside a table
  std::size_t step_column_ = 0;
};

}  // namespace rankbar::cli
