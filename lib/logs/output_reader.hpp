#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "logs/programs.hpp"
#include "logs/progress_reader.hpp"

namespace rankbar::cli {

/// Reads an output in which programs run one after the other. It recognises each by what it prints,
/// and follows the latest run. A copy goes on from the same place.
class OutputReader {
 public:
  /// Gives the plan of a run that has just begun, or has just named its input. It may be null.
  using FindPlan = std::function<std::shared_ptr<const InputPlan>(const ProgressReader&)>;

  struct EndedRun {
    ShortText<64> name;
    Ending ending = Ending::none;
    std::optional<double> elapsed;
  };

  /// As plain bytes that can be stored.
  struct State {
    std::optional<std::size_t> program = std::nullopt;  // of the latest run, among the known ones
    std::int64_t runs = 0;
    std::array<EndedRun, 32> earlier_runs = {};  // run N is at N modulo the size
    Progress previous_run = {};
    std::optional<int> source_of_banner = std::nullopt;

    ShortText<160> last_words = {};  // why the job has ended, unless the program has gone on since
    bool are_of_the_scheduler = false;
    std::int64_t lines_at_last_words = 0;
    std::int64_t lines_since_position = 0;
    std::int64_t most_lines_between_positions = 0;
  };

  /// For any of the known programs.
  OutputReader(std::shared_ptr<Programs> programs, const Given& given, FindPlan find_plan);
  /// For the one program that `rules` describes.
  OutputReader(std::shared_ptr<const ProgressRules> rules, const Given& given, FindPlan find_plan);

  /// `source` tells the program's files and outputs apart.
  void read_line(std::string_view line, int source = 0);
  /// For a last line that lacks its end. Only numbers that cannot have been cut count.
  void read_unfinished_line(std::string_view line);
  void note_skipped_lines();
  /// For when the input may have changed.
  void find_plan_again();

  /// Null until a program is recognised.
  const ProgressReader* run() const { return run_ ? &*run_ : nullptr; }
  /// The name that the latest run's program gives itself, or else that of its rules.
  std::string name_of_run() const;
  const State& state() const { return state_; }
  /// From a reader that was made in the same way.
  void restore(const State& state, const ProgressReader::State& run);

 private:
  /// What one of the matcher's texts stands for.
  struct Meaning {
    enum { banner, sign, last_words } kind;
    std::size_t index = 0;  // of the program, or among the last words
  };

  void use_rules(std::shared_ptr<const ProgressRules> rules);
  void start_run(std::optional<std::size_t> program);
  bool starts_a_run(const Meaning& meaning, int source);
  void note_last_words(std::size_t index, std::string_view line);
  void count_line(std::int64_t lines_before);

  std::shared_ptr<Programs> programs_;          // null for one program
  std::shared_ptr<const ProgressRules> rules_;  // of the latest run
  Given given_;
  FindPlan find_plan_;
  std::shared_ptr<LineMatcher> matcher_;
  std::shared_ptr<const std::vector<Meaning>> meanings_;
  std::optional<ProgressReader> run_;
  State state_;
};

}  // namespace rankbar::cli
