#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace rankbar::detail {

/// Some fields of the `stat` file of a process or a thread. A clock tick is 10 ms.
struct ProcessStat {
  std::string name;
  char state = 0;
  pid_t parent = 0;
  pid_t group = 0;
  pid_t foreground_group = 0;
  double cpu_ticks = 0;   // of all its threads, in the kernel too
  double started_at = 0;  // in clock ticks since the host's start
};

/// `folder` is such as /proc/12 or /proc/12/task/13. Nothing if the process or thread has ended.
std::optional<ProcessStat> stat_in(const std::filesystem::path& folder);

std::optional<ProcessStat> stat_of_process(pid_t process);

/// The value of a line such as "SigIgn" in the folder's `status` file, or an empty text if it has
/// none. Throws std::system_error.
std::string status_field(const std::filesystem::path& folder, std::string_view name);

}  // namespace rankbar::detail
