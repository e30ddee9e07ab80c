#include "cli/run/run.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <sstream>

#include "cli/run/parent.hpp"
#include "cli/run/program_process.hpp"
#include "os/format.hpp"
#include "os/processes.hpp"
#include "os/thread.hpp"
#include "record/limits.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

namespace fs = std::filesystem;
using namespace detail;

/// Those of the user and of the site.
std::vector<fs::path> added_program_folders(const Config& config) {
  std::vector<fs::path> folders;
  std::istringstream given(config.programs.value_or(""));
  for (std::string folder; std::getline(given, folder, ':');) folders.emplace_back(folder);
  if (const auto own = variable("XDG_CONFIG_HOME"); own || variable("HOME"))
    folders.push_back(fs::path(own.value_or(variable("HOME").value_or("") + "/.config")) /
                      "rankbar/programs");
  folders.emplace_back("/etc/rankbar/programs");
  return folders;
}

/// A folder may be on a file server that never answers, and the program must start all the same.
std::optional<ProgressRules> rules_in_time(const Strings& command, const fs::path& folder,
                                           Strings& problems) {
  constexpr double longest_wait = 0.4;
  struct Search {
    std::atomic<pid_t> thread{0};
    std::optional<ProgressRules> rules;
    Strings problems;
  };
  const auto search = std::make_shared<Search>();
  Thread thread;
  thread.start(worker_thread_name, [=] {
    search->thread = gettid();
    search->rules = rules_for(command, {folder},
                              [&](const std::string& text) { search->problems.push_back(text); });
  });
  while (!thread.join_within(longest_wait)) {
    if (search->thread == 0 || signs_of_running(search->thread).starts_with('R')) continue;
    problems.push_back(
        format_text(R"("{}" does not answer, so its program files are not used)", folder.native()));
    return std::nullopt;
  }
  std::ranges::move(search->problems, std::back_inserter(problems));
  return search->rules;
}

std::optional<ProgressRules> known_rules(const Strings& command, const Config& config, int rank) {
  Strings problems;
  std::optional<ProgressRules> rules;
  for (const fs::path& folder :
       can_start_thread() ? added_program_folders(config) : std::vector<fs::path>{}) {
    if (!rules) rules = rules_in_time(command, folder, problems);
  }
  if (!rules) {
    rules = rules_for(command, {install_prefix() / "share/rankbar/programs"},
                      [&](const std::string& text) { problems.push_back(text); });
  }
  if (rank == 0) std::ranges::for_each(problems, say);
  return rules;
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
  auto rules = known_rules(options.command, config, rank);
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

// `srun --bcast` and PALS copy the executable to each node, and leave its other files behind.
fs::path install_prefix() {
  std::error_code ignored;
  const auto prefix_of = [&](const fs::path& command) {
    return fs::canonical(command, ignored).parent_path().parent_path();
  };
  const auto has_our_files = [&](const fs::path& prefix) {
    // Anyone could have put them into a folder such as /tmp.
    struct stat folder {};
    struct stat above {};
    return !prefix.empty() && stat((prefix / "lib/rankbar").c_str(), &folder) == 0 &&
           stat(prefix.c_str(), &above) == 0 &&
           (folder.st_uid == 0 || folder.st_uid == geteuid() || (above.st_mode & S_IWOTH) == 0);
  };
  fs::path own = prefix_of("/proc/self/exe");
  if (has_our_files(own)) return own;
  std::istringstream path(variable("PATH").value_or(""));
  for (std::string folder; std::getline(path, folder, ':');) {
    if (fs::path prefix = prefix_of(fs::path(folder) / "rankbar"); has_our_files(prefix))
      return prefix;
  }
  return has_our_files(RANKBAR_PREFIX) ? RANKBAR_PREFIX : own;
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
  if (config.disable || launch.is_lone_peer) execute(options.command);
  try {
    run_as_parent(options, config, launch, rules);
  } catch (const std::exception& error) {
    say(format_text("{}; the program runs without rankbar", error.what()));
  }
  execute(options.command);
}

}  // namespace rankbar::cli
