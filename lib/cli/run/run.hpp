#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "logs/log_file.hpp"
#include "rankbar/options.hpp"

namespace rankbar::cli {

struct RunOptions : ReadingOptions {
  std::vector<std::string> command;
  std::optional<std::string> follow;
  Work work = Work::lockstep;
  bool no_preload = false;
  bool stop_in_time = false;
};

/// What the command line shows of how to read the program's progress.
struct Recognition {
  std::shared_ptr<Programs> programs;
  std::shared_ptr<const ProgressRules> rules = nullptr;  // if null, it may yet show by its output
  detail::Strings arguments = {};                        // from the program's name on
};

/// Prints a line on standard error, where there is no Job to warn through.
void say(const std::string& text);
/// The folder that holds lib/rankbar and share/rankbar.
std::filesystem::path install_prefix();

/// The program's file name, short enough for a bar's.
std::string program_name(const RunOptions& options);
/// Whether the program is mpirun or the like, so that this process stands for all of its ranks.
bool starts_a_launcher(const RunOptions& options);

/// `rankbar run`. Ends this process as the program ends. Returns only if it refuses the options.
int run(const RunOptions& options);

}  // namespace rankbar::cli
