#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "logs/criteria.hpp"
#include "logs/group.hpp"
#include "logs/program_file.hpp"

namespace rankbar::cli {

/// The variables that a command line gives to an input.
using InputVariables = std::map<std::string, std::string>;

/// What a program's input says about where it will end.
struct InputPlan {
  /// One command that takes steps. With neither length, its end is unknown.
  struct Run {
    std::optional<double> steps = std::nullopt;
    std::optional<double> last_step = std::nullopt;
    bool starts_anew = false;  // its first step is not the last of the run before
    /// For a minimization, which has no length.
    Convergence convergence = {};
  };

  /// The steps of run `index`, which starts at `first_step`, and of the runs that follow it up to
  /// the first whose length is not known. Nothing if that is this one.
  std::optional<double> steps_from(std::size_t index, double first_step) const;
  /// The runs are in stages, each of which has a known length or is a single run. These give the
  /// stage of a run, from 1, and how many there are.
  std::size_t stage_of(std::size_t index) const;
  std::size_t stages() const { return runs.empty() ? 0 : stage_of(runs.size() - 1); }

  Facts facts = {};
  Criteria criteria = {};
  InputVariables variables = {};
  std::vector<Run> runs = {};  // up to the first place where the input can no longer be followed
};

/// The text of an input file. Throws std::runtime_error.
std::string read_input(const std::filesystem::path& path);

/// Empty if the file cannot be read. `folder` is where the program runs.
InputPlan read_plan(const InputRules& rules, const std::filesystem::path& path,
                    const std::filesystem::path& folder, const detail::Strings& arguments);

}  // namespace rankbar::cli
