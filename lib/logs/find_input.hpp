#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "logs/progress_reader.hpp"
#include "os/clock.hpp"

namespace rankbar::cli {

/// What is known of how a program was started.
struct Invocation {
  std::filesystem::path folder = ".";         // empty if it is not known
  detail::Strings arguments = {};             // empty if they are not known
  std::filesystem::path standard_input = {};  // if that is a regular file
  std::string script = {};                    // the text of the job's script

  bool operator==(const Invocation&) const = default;
};

/// Those of the paths that can be completed. <OPTION> stands for the argument after that option,
/// <input> for what the program has printed in that group, and <NAME> for a variable of its input.
detail::Strings completed(const detail::Strings& paths, const Invocation& invocation,
                          const ProgressReader* run);

/// The plan from a run's input, or null. Where several files may be the input, it takes those that
/// the script names and whose commands the log repeats, if they agree. An input that was changed
/// after `unchanged_since` is for a later run, unless the program reads it again.
std::shared_ptr<const InputPlan> find_plan(const ProgressReader& run, const Invocation& invocation,
                                           std::string_view start_of_log = {},
                                           double unchanged_since = detail::never);

}  // namespace rankbar::cli
