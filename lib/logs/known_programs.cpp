#include "logs/known_programs.hpp"

#include <unistd.h>

#include <atomic>
#include <sstream>

#include "os/format.hpp"
#include "os/process.hpp"
#include "os/processes.hpp"
#include "os/thread.hpp"

namespace rankbar::cli {

namespace {

namespace fs = std::filesystem;
using detail::variable;

/// Those of the user and of the site.
std::vector<fs::path> added_program_folders(const std::optional<std::string>& configured) {
  std::vector<fs::path> folders;
  std::istringstream given(configured.value_or(""));
  for (std::string folder; std::getline(given, folder, ':');) folders.emplace_back(folder);
  if (const auto own = variable("XDG_CONFIG_HOME"); own || variable("HOME"))
    folders.push_back(fs::path(own.value_or(variable("HOME").value_or("") + "/.config")) /
                      "rankbar/programs");
  folders.emplace_back("/etc/rankbar/programs");
  return folders;
}

/// A folder may be on a file server that never answers, and a program must start all the same.
void add_in_time(Programs& programs, const fs::path& folder) {
  constexpr double longest_wait = 0.4;
  struct Search {
    std::atomic<pid_t> thread{0};
    Programs found;
  };
  const auto search = std::make_shared<Search>();
  detail::Thread thread;
  thread.start(detail::worker_thread_name, [=] {
    search->thread = detail::thread_id();
    search->found.add_folder(folder);
  });
  while (!thread.join_within(longest_wait)) {
    if (search->thread == 0 || detail::signs_of_running(search->thread).starts_with('R')) continue;
    programs.problems.push_back(detail::format_text(
        R"("{}" does not answer, so its program files are not used)", folder.native()));
    return;
  }
  for (const auto& file : search->found.files) programs.add(file);
  std::ranges::move(search->found.problems, std::back_inserter(programs.problems));
}

}  // namespace

std::shared_ptr<Programs> known_programs(const std::optional<std::string>& folders,
                                         const fs::path& prefix) {
  auto programs = std::make_shared<Programs>();
  if (detail::can_start_thread()) {
    for (const fs::path& folder : added_program_folders(folders)) add_in_time(*programs, folder);
  }
  programs->add_folder(prefix / "share/rankbar/programs");
  return programs;
}

}  // namespace rankbar::cli
