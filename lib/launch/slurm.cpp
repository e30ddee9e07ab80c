#include "launch/slurm.hpp"

#include <unistd.h>
#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>

namespace rankbar::detail {

bool SlurmJob::is_alive() const {
  constexpr std::array<std::string_view, 11> ended{
      "",          "BOOT_FAIL", "CANCELLED",     "COMPLETED", "DEADLINE", "FAILED",
      "NODE_FAIL", "PREEMPTED", "OUT_OF_MEMORY", "REVOKED",   "TIMEOUT"};
  return std::ranges::count(ended, state) == 0;
}

std::string ask_slurm_with(const Strings& command, Strings environment, double timeout) {
  // These would filter or reformat the answer.
  std::erase_if(environment, [](const std::string& entry) {
    return entry.starts_with("SQUEUE_") || entry.starts_with("SLURM_TIME_FORMAT=");
  });
  environment.emplace_back("SLURM_TIME_FORMAT=%s");
  Strings shell{"/bin/sh", "-c", R"("$@" 2>&1)", "sh"};
  shell.insert(shell.end(), command.begin(), command.end());
  return output_of(shell, environment, timeout, {}, 64 << 20).value_or("");
}

std::optional<SlurmJob> ask_slurm(const std::string& id, Strings environment,
                                  double timeout) noexcept try {
  const std::string answer =
      ask_slurm_with({"squeue", "-h", "-j", id, "-t", "all", "-o", "%S %e %l %T %K"},
                     std::move(environment), timeout);
  if (answer.find("Invalid job id specified") != std::string::npos) return SlurmJob{};

  std::optional<SlurmJob> found;
  std::istringstream lines(answer);
  for (std::string line; std::getline(lines, line);) {
    std::string start;
    std::string end;
    std::string limit;
    std::string task;
    SlurmJob job;
    std::istringstream(line) >> start >> end >> limit >> job.state >> task;
    job.is_no_task = task == "N/A";
    job.start = std::atoll(start.c_str());
    if (job.start == 0 && start != "N/A") continue;  // a message
    job.limit = limit;
    job.end = limit == "UNLIMITED" ? 0 : std::atoll(end.c_str());
    if (!found || (!found->is_alive() && job.state != "COMPLETED")) found = job;
  }
  return found;
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace rankbar::detail
