#include "os/processes.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <fstream>

#include "os/file.hpp"
#include "os/format.hpp"
#include "os/process_stat.hpp"

namespace rankbar::detail {

pid_t parent_of(pid_t process) { return stat_of_process(process).value_or(ProcessStat{}).parent; }

bool is_alive(pid_t process) {
  const auto stat = stat_of_process(process);
  // The main thread may have ended before the others.
  return stat &&
         (stat->state != 'Z' || entries_of(format_text("/proc/{}/task", process)).size() > 1);
}

std::vector<pid_t> children_of(pid_t process) {
  std::vector<pid_t> found;
  for (const auto& thread : entries_of(format_text("/proc/{}/task", process))) {
    std::ifstream children(thread / "children");
    for (pid_t child = 0; children >> child;) found.push_back(child);
  }
  return found;
}

std::vector<pid_t> process_tree(pid_t root) {
  std::vector<pid_t> found{root};
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (const pid_t child : children_of(found[i])) found.push_back(child);
  }
  return found;
}

void kill_process_tree(pid_t root) {
  for (const pid_t process : process_tree(root)) kill(process, SIGKILL);
}

double age_of_process(pid_t process) {
  const auto stat = stat_of_process(process);
  timespec now{};
  if (!stat || clock_gettime(CLOCK_BOOTTIME, &now) != 0) return 0;
  const double started_at = stat->started_at / static_cast<double>(sysconf(_SC_CLK_TCK));
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec) - started_at;
}

std::string signs_of_running(pid_t thread) try {
  const std::string folder = format_text("/proc/{}", thread);
  return status_field(folder, "State") + status_field(folder, "voluntary_ctxt_switches");
} catch (const std::system_error&) {
  return "";
}

std::string first_environment_of(pid_t process) try {
  return '\0' + File::open(format_text("/proc/{}/environ", process), O_RDONLY).read(4 << 20);
} catch (const std::system_error&) {
  return "";
}

std::vector<ThreadInfo> threads_of(pid_t process) {
  std::vector<ThreadInfo> threads;
  for (const std::filesystem::path& folder : entries_of(format_text("/proc/{}/task", process))) {
    const auto stat = stat_in(folder);
    if (!stat) continue;
    threads.push_back({stat->name, stat->state == 'Z' || stat->state == 'X',
                       stat->state == 'T' || stat->state == 't'});
  }
  return threads;
}

bool descends_from(pid_t process, pid_t ancestor) {
  while (process > 0 && process != ancestor) process = parent_of(process);
  return process == ancestor;
}

bool has_ancestor_with_thread(std::string_view name) {
  for (pid_t process = getppid(); process > 1; process = parent_of(process)) {
    if (std::ranges::count(threads_of(process), name, &ThreadInfo::name) > 0) return true;
  }
  return false;
}

}  // namespace rankbar::detail
