#include "cli/run/run.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "cli/run/parent.hpp"
#include "cli/run/program_process.hpp"
#include "record/limits.hpp"
#include "system/format.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

namespace fs = std::filesystem;
using namespace detail;

std::vector<fs::path> program_folders(const Config& config) {
  std::vector<fs::path> folders;
  std::istringstream given(config.programs.value_or(""));
  for (std::string folder; std::getline(given, folder, ':');) folders.emplace_back(folder);
  if (const auto own = variable("XDG_CONFIG_HOME"); own || variable("HOME"))
    folders.push_back(fs::path(own.value_or(variable("HOME").value_or("") + "/.config")) /
                      "rankbar/programs");
  folders.emplace_back("/etc/rankbar/programs");
  folders.push_back(install_prefix() / "share/rankbar/programs");
  return folders;
}

/// Nothing if it is not known how to read the program's progress. Throws std::runtime_error.
std::optional<ProgressRules> choose_rules(const RunOptions& options, const Config& config,
                                          int rank) {
  if (options.command.empty())
    throw std::runtime_error("run needs a program: rankbar run [OPTIONS] -- PROGRAM [ARGUMENTS]");
  if (options.match) {
    if (options.match->empty()) throw std::runtime_error("--match is empty");
    const Pattern pattern(*options.match);
    for (const auto& [group, index] : pattern.regex().NamedCapturingGroups()) {
      if (group != "step" && group != "time" && group != "end")
        throw std::runtime_error(
            format_text(R"(--match names a group "{}"; it can be step, time or end)", group));
    }
    return ProgressRules{.name = program_name(options), .lines = {pattern}};
  }
  auto rules = rules_for(options.command, program_folders(config), [&](const std::string& problem) {
    if (rank == 0) say(problem);
  });
  if (!rules && (options.total || options.source || options.follow)) {
    throw std::runtime_error(format_text(
        R"(--total, --source and --follow need --match, since "{}" is not a known program)",
        program_name(options)));
  }
  return rules;
}

}  // namespace

void say(const std::string& text) {
  std::fputs(("rankbar: " + printable(text) + "\n").c_str(), stderr);
}

fs::path install_prefix() {
  std::error_code ignored;
  return fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
}

std::string program_name(const RunOptions& options) {
  return fs::path(options.command.at(0)).filename().native().substr(0, limits::name_bytes);
}

bool starts_a_launcher(const RunOptions& options) {
  const std::string name = program_name(options);
  return std::ranges::any_of(
      std::array{"mpirun", "mpiexec", "orterun", "prterun", "srun", "torchrun"},
      [&](const std::string& launcher) {
        return name == launcher || name.starts_with(launcher + ".");
      });
}

int run(const RunOptions& options) {
  const Config config = configure({}, variable);
  const Launch launch = read_launch(variable);
  std::optional<ProgressRules> rules;
  try {
    rules = choose_rules(options, config, launch.rank);
  } catch (const std::runtime_error& error) {
    say(error.what());
    return 2;
  }
  if (config.disable) execute(options.command);
  try {
    run_as_parent(options, config, launch, rules);
  } catch (const std::exception& error) {
    say(format_text("{}; the program runs without rankbar", error.what()));
  }
  execute(options.command);
}

}  // namespace rankbar::cli
