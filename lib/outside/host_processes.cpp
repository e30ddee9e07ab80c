#include "outside/host_processes.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>

#include "os/file.hpp"
#include "os/format.hpp"
#include "os/process.hpp"
#include "os/process_stat.hpp"
#include "os/processes.hpp"

namespace rankbar::cli {

namespace {

std::filesystem::path entry_of(pid_t process, std::string_view name) {
  return detail::format_text("/proc/{}/{}", process, name);
}

std::filesystem::path target_of(const std::filesystem::path& link) {
  std::error_code ignored;
  return std::filesystem::read_symlink(link, ignored);
}

bool is_path_of_a_file(const std::string& path) {
  return path.starts_with('/') && !path.ends_with(" (deleted)") && !path.starts_with("/dev/") &&
         !path.starts_with("/proc/") && !path.starts_with("/sys/");
}

/// The process itself, or the one `among` the others that has forked it without starting another
/// program. Such a worker inherits its rank's number, and may well be busier.
pid_t origin_of(pid_t process, const std::vector<pid_t>& among) {
  for (pid_t parent = detail::parent_of(process);
       std::ranges::count(among, parent) > 0 &&
       invocation_of(parent).arguments == invocation_of(process).arguments;
       parent = detail::parent_of(parent))
    process = parent;
  return process;
}

}  // namespace

std::vector<pid_t> own_processes() {
  std::vector<pid_t> processes;
  for (const std::filesystem::path& entry : detail::entries_of("/proc")) {
    const pid_t process = std::atoi(entry.filename().c_str());
    struct stat state {};
    if (process > 0 && process != getpid() && stat(entry.c_str(), &state) == 0 &&
        state.st_uid == geteuid())
      processes.push_back(process);
  }
  return processes;
}

std::vector<std::filesystem::path> files_written_by(pid_t process) {
  std::vector<std::filesystem::path> files;
  for (const std::filesystem::path& link : detail::entries_of(entry_of(process, "fd"))) {
    struct stat state {};  // the link's own mode says how the file is open
    if (lstat(link.c_str(), &state) != 0 || (state.st_mode & S_IWUSR) == 0) continue;
    if (std::filesystem::path file = target_of(link); is_path_of_a_file(file))
      files.push_back(std::move(file));
  }
  return files;
}

Invocation invocation_of(pid_t process) try {
  Invocation invocation{target_of(entry_of(process, "cwd"))};
  std::istringstream words(
      detail::File::open(entry_of(process, "cmdline"), O_RDONLY).read(64 << 10));
  for (std::string word; std::getline(words, word, '\0');) invocation.arguments.push_back(word);
  if (auto input = target_of(entry_of(process, "fd/0")); is_path_of_a_file(input))
    invocation.standard_input = std::move(input);
  return invocation;
} catch (const std::system_error&) {
  return {.folder = {}};
}

std::optional<std::string> variable_of(pid_t process, const std::string& name) {
  const std::string environment = detail::first_environment_of(process);
  const std::size_t at = environment.find('\0' + name + "=");
  if (at == std::string::npos) return std::nullopt;
  return &environment[at + name.size() + 2];
}

bool is_only_a_helper(pid_t process) {
  static const Pattern helper(
      R"(^(?:(?:ba|da|z|k|t?c)?sh|slurm_script|slurmstepd|srun|mpi(?:run|exec).*|orte(?:d|run)|prte.*|hydra_.*|)"
      R"(torchrun|pt_elastic|pt_data_worker|tee|cat|grep|awk|sed|ts|time|timeout|rankbar|run-monitor|signal-listener|output-relay)$)");
  const auto stat = detail::stat_of_process(process);
  if (!stat || helper.search(stat->name)) return true;
  return helper.search(target_of(entry_of(process, "exe")).filename().native())
      .has_value();  // a script
}

pid_t busiest_of(const std::vector<pid_t>& processes) {
  std::pair<double, pid_t> busiest{-1, 0};
  for (const pid_t process : processes) {
    const auto stat = detail::stat_of_process(process);
    if (stat && stat->cpu_ticks > busiest.first && !is_only_a_helper(process))
      busiest = {stat->cpu_ticks, process};
  }
  return busiest.second;
}

std::vector<RankProcess> ranks_among(const std::vector<pid_t>& processes) {
  // A launcher inside srun, or inside a batch script, inherits SLURM's number.
  for (const char* name :
       {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}) {
    std::map<int, std::vector<pid_t>> numbered;
    for (const pid_t process : processes) {
      if (const auto rank = variable_of(process, name))
        numbered[std::atoi(rank->c_str())].push_back(process);
    }
    std::vector<RankProcess> ranks;
    for (const auto& [rank, all] : numbered) {
      if (const pid_t busiest = busiest_of(all)) ranks.push_back({rank, origin_of(busiest, all)});
    }
    if (!ranks.empty()) return ranks;
  }
  const pid_t busiest = busiest_of(processes);
  return busiest == 0 ? std::vector<RankProcess>{} : std::vector<RankProcess>{{0, busiest}};
}

std::vector<pid_t> processes_of_job(const std::string& id) {
  std::vector<pid_t> processes = own_processes();
  // A test cluster, or one that splits large hosts, has several nodes on one host.
  const auto node = detail::variable("SLURMD_NODENAME");
  std::erase_if(processes, [&](pid_t process) {
    return variable_of(process, "SLURM_JOB_ID") != id ||
           variable_of(process, "SLURMD_NODENAME") != node;
  });
  return processes;
}

}  // namespace rankbar::cli
