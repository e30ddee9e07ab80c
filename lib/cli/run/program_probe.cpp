#include "cli/run/program_probe.hpp"

#include <fcntl.h>

#include <algorithm>
#include <sstream>

#include "os/file.hpp"
#include "os/format.hpp"
#include "os/mappings.hpp"
#include "os/process_stat.hpp"
#include "os/processes.hpp"

namespace rankbar::cli {
namespace {

using detail::format_text;

double bytes_moved_by(pid_t process) try {
  std::istringstream in(
      detail::File::open(format_text("/proc/{}/io", process), O_RDONLY).read(256));
  std::string label;
  double read = 0;
  double written = 0;
  in >> label >> read >> label >> written;
  return read + written;
} catch (const std::system_error&) {
  return 0;
}

bool is_in_other_namespace(pid_t process, std::string_view kind) {
  std::error_code error;
  const auto theirs =
      std::filesystem::read_symlink(format_text("/proc/{}/ns/{}", process, kind), error);
  return !error &&
         theirs != std::filesystem::read_symlink(format_text("/proc/self/ns/{}", kind), error);
}

bool has_preloaded_library(pid_t process) try {
  return std::ranges::any_of(detail::mappings_of(process), [](const detail::Mapping& one) {
    return one.file.find("librankbar_sampling") != std::string::npos;
  });
} catch (const std::system_error&) {
  return true;  // it has ended
}

}  // namespace

bool ActivityProbe::has_worked(pid_t program, double now) {
  // A process that only polls, or a script that only sleeps, stays below these.
  constexpr double least_ticks_a_second = 4;
  constexpr double least_bytes_a_second = 1e6;
  std::map<pid_t, Used> used;
  Used more;
  for (const pid_t process : detail::process_tree(program)) {
    const auto stat = detail::stat_of_process(process);
    if (!stat) continue;
    const Used& own = used[process] = {stat->cpu_ticks, bytes_moved_by(process)};
    more.ticks += own.ticks - used_[process].ticks;
    more.bytes += own.bytes - used_[process].bytes;
  }
  used_ = std::move(used);
  const double seconds = now - std::exchange(checked_at_, now);
  return more.ticks > std::max(2.0, least_ticks_a_second * seconds) ||
         more.bytes > least_bytes_a_second * seconds;
}

bool is_out_of_reach(pid_t program) {
  return std::ranges::any_of(detail::process_tree(program), [](pid_t process) {
    return is_in_other_namespace(process, "user") || is_in_other_namespace(process, "pid") ||
           (is_in_other_namespace(process, "mnt") && !has_preloaded_library(process));
  });
}

}  // namespace rankbar::cli
