#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "logs/input_plan.hpp"
#include "logs/line_matcher.hpp"
#include "logs/program_file.hpp"

namespace rankbar::cli {

/// How far a program says that it is.
struct Progress {
  std::int64_t pass = 1;  // rises when the positions start again, or aim at a new end
  std::optional<double> position = std::nullopt;
  double first = 0;        // the pass's first position, which was reached before it was measured
  std::int64_t moves = 0;  // how many steps have been printed since
  std::optional<double> end = std::nullopt;
  bool is_time = false;      // the position is not a count of steps
  bool has_resumed = false;  // the first position was further in than one step leads
  bool has_stopped = false;  // the program has said that it ends early, to be resumed
  std::int64_t lines = 0;    // that had a position, in all passes

  bool operator==(const Progress&) const = default;
};

/// Turns a program's lines into Progress. It reads no file and no clock. A copy goes on from the
/// same place.
class ProgressReader {
 public:
  struct Options {
    std::optional<double> end = std::nullopt;  // the user's, which wins over the program's
    bool is_time = false;                      // for a group that has no name
    bool may_start_again = false;              // a return to the first position starts a new pass
  };

  ProgressReader(const ProgressRules& rules, const Options& options);

  /// `source` tells the program's files and outputs apart, of which one may lag behind another.
  void read_line(std::string_view line, int source = 0);
  void set_plan(InputPlan plan);
  /// A solver that adapts its time step stops at the step that is nearest to its end.
  bool is_within_a_step_of_the_end() const {
    return progress_.is_time && progress_.position && progress_.end &&
           *progress_.position + last_rise_ >= *progress_.end;
  }

  /// Whether at least two more positions were to be printed.
  bool is_far_from_the_end() const {
    return progress_.position && progress_.end &&
           *progress_.position + 2 * last_rise_ < *progress_.end;
  }

  const Progress& progress() const { return progress_; }
  /// The last pass before the present one.
  const Progress& previous_pass() const { return previous_pass_; }
  /// The text of the last group that should have been a position and was not.
  const std::optional<std::string>& bad_position() const { return bad_position_; }

 private:
  /// Positions below the highest, each above the one before.
  struct LowerRun {
    double first = 0;
    double last = 0;
    int length = 0;
  };

  void apply(const LineMatcher::Match& match, std::string_view line);
  void read_table(const LineMatcher::Result& found, std::string_view line);
  void start_run(double position);
  void start_pass(double position);
  void move_to(double position);
  void move_back_to(double position);

  std::shared_ptr<LineMatcher> matcher_;
  Options options_;
  InputPlan plan_;
  Progress progress_;
  Progress previous_pass_;
  std::optional<double> printed_end_;
  std::optional<std::string> bad_position_;
  std::optional<double> past_the_end_;  // a position that was not believed
  LowerRun lower_;
  double last_rise_ = 0;
  int source_ = 0;  // of the line that is being read
  int source_of_position_ = 0;
  std::size_t run_ = 0;
  bool run_has_started_ = false;
  std::size_t columns_ = 0;  // of the last header; 0 outside a table
  std::size_t step_column_ = 0;
};

}  // namespace rankbar::cli
