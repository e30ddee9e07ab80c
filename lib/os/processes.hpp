#pragma once

// Other processes of this host, as /proc shows them.

#include <sys/types.h>

#include <string>
#include <vector>

namespace rankbar::detail {

/// Zero if the process has ended.
pid_t parent_of(pid_t process);
/// False also for one that has ended and waits to be reaped.
bool is_alive(pid_t process);
std::vector<pid_t> children_of(pid_t process);
/// The process, and then all that descend from it.
std::vector<pid_t> process_tree(pid_t root);
void kill_process_tree(pid_t root);
/// Seconds since it began.
double age_of_process(pid_t process);
/// A text that changes whenever a process's main thread, or a thread, has woken. It starts with 'R'
/// while that runs or waits for a core.
std::string signs_of_running(pid_t thread);
/// The NAME=value entries that it began with, each between two zero bytes. Empty if they cannot be
/// read.
std::string first_environment_of(pid_t process);

struct ThreadInfo {
  std::string name;
  bool ended = false;
  bool stopped = false;  // by a signal or a debugger
};

/// Empty if there is no such process.
std::vector<ThreadInfo> threads_of(pid_t process);

bool descends_from(pid_t process, pid_t ancestor);

bool has_ancestor_with_thread(std::string_view name);

}  // namespace rankbar::detail
