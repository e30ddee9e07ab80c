// What /proc says about this user's processes on this host, which need know nothing of rankbar.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "logs/find_input.hpp"

namespace rankbar::cli {

std::vector<pid_t> own_processes();
/// The regular files that a process has open for writing. It touches none of them.
std::vector<std::filesystem::path> files_written_by(pid_t process);
/// Its folder is empty if the process has ended.
Invocation invocation_of(pid_t process);
/// As it was when the process began.
std::optional<std::string> variable_of(pid_t process, const std::string& name);
/// Whether it is a shell, a launcher, `tee` or the like, which does no work of its own.
bool is_only_a_helper(pid_t process);
/// Of those that are no helper, the one that has computed most. Zero if there is none.
pid_t busiest_of(const std::vector<pid_t>& processes);

struct RankProcess {
  int rank = 0;
  pid_t process = 0;
};
/// One process for each rank that launchers have numbered. Without a launcher, the busiest is rank
/// 0.
std::vector<RankProcess> ranks_among(const std::vector<pid_t>& processes);
/// Those of this user that run in a SLURM job, on the node that this process was started on.
std::vector<pid_t> processes_of_job(const std::string& id);

}  // namespace rankbar::cli
