#pragma once

// The files that say how to read a known program's progress. docs/run.md describes their format.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "logs/pattern.hpp"
#include "os/child.hpp"

namespace rankbar::cli {

/// How to find a program's end in its input file.
struct InputRules {
  std::filesystem::path path;
  bool reread = false;
  std::optional<Pattern> remove = std::nullopt;
  std::optional<Pattern> statement = std::nullopt;  // its first group is the whole
  std::optional<Pattern> variable = std::nullopt;
  std::map<std::string, std::string> variables = {};  // from the command line
  std::vector<Pattern> lines = {};
};

/// How to read one run of one program.
struct ProgressRules {
  std::string name;
  std::string unit = "steps";
  std::vector<Pattern> lines = {};
  std::string column = {};
  std::string follow = {};  // a glob
  std::optional<InputRules> input = std::nullopt;
};

/// Whether some pattern has no group, so that each line which it matches is a step.
bool counts_lines(const ProgressRules& rules);

/// The rules of the first file in `folders` whose program is among the words of `command`. A file
/// that cannot be used is passed over, with a call of `warn`.
std::optional<ProgressRules> rules_for(const detail::Strings& command,
                                       const std::vector<std::filesystem::path>& folders,
                                       const std::function<void(const std::string&)>& warn);

}  // namespace rankbar::cli
