#include "system/processes.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <fstream>

#include "system/file.hpp"
#include "system/format.hpp"
#include "system/process_stat.hpp"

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

}  // namespace rankbar::detail
