#include "cli/run/run.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <sstream>

#include "cli/run/parent.hpp"
#include "cli/run/program_process.hpp"
#include "logs/known_programs.hpp"
#include "os/format.hpp"
#include "os/processes.hpp"
#include "os/thread.hpp"
#include "record/limits.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

namespace fs = std::filesystem;
using namespace detail;

/// Throws std::runtime_error.
Recognition recognise(const RunOptions& options, const Config& config, int rank) {
  if (options.command.empty())
    throw std::runtime_error("run needs a program: rankbar run [OPTIONS] -- PROGRAM [ARGUMENTS]");
  Recognition known{options.match ? std::make_shared<Programs>()
                                  : known_programs(config.programs, install_prefix())};
  known.rules = options.rules(*known.programs, program_name(options));
  known.arguments = options.command;
  if (auto found = known.rules ? std::nullopt : known.programs->find_in(options.command)) {
    known.rules = known.programs->files[found->index]->rules();
    known.arguments = std::move(found->arguments);
  }
  if (rank == 0) std::ranges::for_each(known.programs->problems, say);
  if (!known.rules &&
      (options.total || options.source || options.follow || options.target || options.limit)) {
    throw std::runtime_error(format_text(
        R"(--total, --source, --target, --limit and --follow need --match or --as, since "{}" is not a known program)",
        program_name(options)));
  }
  return known;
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
  Recognition known;
  try {
    known = recognise(options, config, launch.rank);
  } catch (const std::runtime_error& error) {
    say(error.what());
    return 2;
  }
  if (config.disable || launch.is_lone_peer) execute(options.command);
  try {
    run_as_parent(options, config, launch, known);
  } catch (const std::exception& error) {
    say(format_text("{}; the program runs without rankbar", error.what()));
  }
  execute(options.command);
}

}  // namespace rankbar::cli
