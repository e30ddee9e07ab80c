#include "launch/launcher.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "os/file.hpp"
#include "os/format.hpp"
#include "os/process_stat.hpp"
#include "os/processes.hpp"

namespace rankbar::detail {
namespace {

namespace fs = std::filesystem;

// By the name of the executable, which links such as mpirun and mpiexec do not change.
constexpr std::array<std::string_view, 4> launchers{"orterun", "prte", "prterun", "mpiexec.hydra"};
constexpr std::array<std::string_view, 3> remote_daemons{"orted", "prted", "slurmstepd"};
constexpr std::string_view local_forwarder = "hydra_pmi_proxy";

fs::path link_at(const fs::path& path) {
  std::error_code ignored;
  return fs::read_symlink(path, ignored);
}

bool holds(pid_t process, const fs::path& pipe) {
  return std::ranges::count(entries_of(format_text("/proc/{}/fd", process)), pipe, link_at) > 0;
}

/// torchrun hands its terminal on to its workers, but starts each in a session of its own.
std::optional<pid_t> ancestor_on(const fs::path& terminal) {
  for (pid_t process = getppid(); process > 0; process = parent_of(process)) {
    if (link_at(format_text("/proc/{}/fd/2", process)) != terminal) break;
    if (stat_of_process(process).value_or(ProcessStat{}).foreground_group > 0) return process;
  }
  return std::nullopt;
}

struct Starter {
  pid_t process = getpid();
  std::string command = {};  // such as "slurmstepd: [812.batch]"
};

/// The nearest ancestor that is Hydra's or SLURM's daemon. Any user may read /proc/PID/cmdline,
/// unlike /proc/PID/exe.
Starter find_starter() try {
  for (pid_t process = getppid(); process > 1; process = parent_of(process)) {
    std::string words = File::open(format_text("/proc/{}/cmdline", process), O_RDONLY).read(4096);
    const std::string_view program = std::string_view(words).substr(0, words.find('\0'));
    if (program.starts_with("slurmstepd") || program.ends_with(local_forwarder))
      return {process, std::move(words)};
  }
  return {};
} catch (const std::system_error&) {
  return {};
}

}  // namespace

std::optional<pid_t> owner_of_standard_error(const File& standard_error) {
  // `app 2>&1` under Open MPI is a terminal too, but not the user's: it controls no session.
  if (tcgetpgrp(standard_error.descriptor()) > 0) return getpid();
  const fs::path file = link_at(format_text("/proc/self/fd/{}", standard_error.descriptor()));
  if (isatty(standard_error.descriptor()) != 0) return ancestor_on(file);
  if (!file.native().starts_with("pipe:")) return std::nullopt;
  bool forwarded = false;
  for (pid_t process = getppid(); process > 1;) {
    const std::string name = link_at(format_text("/proc/{}/exe", process)).filename();
    if (std::ranges::count(remote_daemons, name) > 0) break;
    if (name == local_forwarder) forwarded = holds(process, file);
    if (std::ranges::count(launchers, name) > 0) {
      return forwarded || holds(process, file) ? std::optional(process) : std::nullopt;
    }
    process = parent_of(process);
  }
  return std::nullopt;
}

bool in_foreground(pid_t process) {
  const auto stat = stat_of_process(process);
  return stat && (stat->foreground_group <= 0 || stat->foreground_group == stat->group);
}

bool in_batch_step() { return find_starter().command.find(".batch]") != std::string::npos; }

double age_of_starter() { return age_of_process(find_starter().process); }

std::optional<std::string> hydra_address() {
  using namespace std::string_view_literals;
  constexpr std::string_view option = "--control-port\0"sv;
  const std::string words = find_starter().command;
  const std::size_t at = words.find(option);
  if (at == std::string::npos) return std::nullopt;
  const std::size_t from = at + option.size();
  return words.substr(from, words.find('\0', from) - from);
}

}  // namespace rankbar::detail
