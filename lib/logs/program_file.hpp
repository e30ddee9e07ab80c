#pragma once

// The files that say how to read a known program's progress. docs/programs.md describes their
// format.

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "logs/group.hpp"
#include "logs/pattern.hpp"
#include "os/child.hpp"

namespace rankbar::cli {

/// How to find a program's end in its input file.
struct InputRules {
  detail::Strings paths;
  bool reread = false;
  bool is_lammps = false;  // then the rest is not needed
  std::optional<Pattern> remove = std::nullopt;
  std::optional<Pattern> statement = std::nullopt;  // its first group is the whole
  std::optional<Pattern> variable = std::nullopt;
  detail::Strings variable_options = {};
  std::vector<Pattern> lines = {};
};

/// A program's own way to save and end: a signal, a new file, or an edit to a file.
struct StopRules {
  int signal = 0;
  detail::Strings paths = {};
  std::string text = {};
  std::optional<Pattern> replace = std::nullopt;  // what `text` takes the place of
  std::vector<int> exit_codes = {};               // that the program may then end with, besides 0
  std::optional<Pattern> unless = std::nullopt;   // shows that the file is not read again
};

/// How to read one program's output.
struct ProgressRules {
  std::string name;
  std::string unit = "steps";
  std::vector<Pattern> lines = {};
  std::string column = {};
  std::map<std::string, Group, std::less<>> columns = {};  // the others of that table
  detail::Strings banners = {};
  detail::Strings date_formats = {};
  detail::Strings timestamp_formats = {};
  detail::Strings follow = {};  // globs
  std::optional<InputRules> input = std::nullopt;
  std::optional<StopRules> stop = std::nullopt;
  bool may_start_again = false;  // a return to the first position starts a new pass

  bool has(Group group) const;
  /// Whether some pattern has no group, so that each line which it matches is a step.
  bool counts_lines() const;
};

/// The rules for the user's --match. Throws std::runtime_error.
ProgressRules rules_for_match(const std::string& expression, const std::string& name);

/// One file. Its patterns are compiled only when they are needed.
class ProgramFile {
 public:
  /// Throws std::exception, which says what is wrong with it.
  explicit ProgramFile(const std::filesystem::path& file);

  /// The program's words in `command`, from its name on. A launcher or `env` may come before it.
  /// Throws std::runtime_error.
  std::optional<detail::Strings> find_in(const detail::Strings& command) const;
  /// Any thread may call it. Throws std::exception.
  std::shared_ptr<const ProgressRules> rules() const;

  std::filesystem::path path;
  std::string text;
  std::string name;
  std::string checked;      // how its authors have checked it
  detail::Strings banners;  // each run prints one of these once, as it starts
  detail::Strings signs;    // other texts that only this program prints

 private:
  std::string command_;
  mutable std::optional<Pattern> command_pattern_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const ProgressRules> rules_;
};

/// The path with the word after <OPTION> among `arguments` in the place of that. Nothing if the
/// option is not among them.
std::optional<std::string> with_argument(const std::string& path, const detail::Strings& arguments);

}  // namespace rankbar::cli
