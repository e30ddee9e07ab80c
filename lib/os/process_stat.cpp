#include "os/process_stat.hpp"

#include <fcntl.h>

#include <cstdio>
#include <system_error>

#include "os/file.hpp"
#include "os/format.hpp"

namespace rankbar::detail {

std::optional<ProcessStat> stat_in(const std::filesystem::path& folder) try {
  const std::string text = File::open(folder / "stat", O_RDONLY).read_some(1024);
  const std::size_t name = text.find('(') + 1;
  const std::size_t after_name = text.rfind(')');  // the name may hold anything
  ProcessStat stat;
  double kernel_ticks = 0;
  if (after_name == std::string::npos ||
      std::sscanf(&text[after_name],
                  ") %c %d %d %*d %*d %d %*s %*s %*s %*s %*s %lf %lf %*s %*s %*s %*s %*s %*s %lf",
                  &stat.state, &stat.parent, &stat.group, &stat.foreground_group, &stat.cpu_ticks,
                  &kernel_ticks, &stat.started_at) != 7) {
    return std::nullopt;
  }
  stat.cpu_ticks += kernel_ticks;
  stat.name = text.substr(name, after_name - name);
  return stat;
} catch (const std::system_error&) {
  return std::nullopt;
}

std::optional<ProcessStat> stat_of_process(pid_t process) {
  return stat_in(format_text("/proc/{}", process));
}

std::string status_field(const std::filesystem::path& folder, std::string_view name) {
  const std::string text = File::open(folder / "status", O_RDONLY).read(1 << 20);
  const std::string label = format_text("\n{}:\t", name);
  const std::size_t line = text.find(label);
  if (line == std::string::npos) return "";
  const std::size_t value = line + label.size();
  return text.substr(value, text.find('\n', value) - value);
}

}  // namespace rankbar::detail
