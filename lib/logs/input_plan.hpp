#pragma once

#include <optional>
#include <string>
#include <vector>

#include "logs/program_file.hpp"

namespace rankbar::cli {

/// What a program's input says about where it will end.
struct InputPlan {
  /// One command that takes steps. With neither length, its end is unknown.
  struct Run {
    std::optional<double> steps;
    std::optional<double> last_step;
    bool starts_anew = false;  // its first step is not the last of the run before
  };

  /// Where run `index`, which starts at `first_step`, and the runs that continue it will end.
  std::optional<double> end_from(std::size_t index, double first_step) const;

  std::optional<double> end;  // for a program that has one run
  std::vector<Run> runs;      // up to the first place where the input can no longer be followed
};

/// Empty if the file cannot be read.
InputPlan read_plan(const InputRules& rules);

}  // namespace rankbar::cli
