// `rankbar stacks` for programs that do not use rankbar.
#pragma once

#include <sys/types.h>

#include <string>

#include "cli/target.hpp"

namespace rankbar::cli {

// Each returns the exit code, or throws std::runtime_error.
int stacks_of_process(pid_t process, bool force);
/// Of the processes on this host that write to it, and all that they have started.
int stacks_of_log(const std::filesystem::path& log, bool force);
/// After the Target has been read.
int stacks_from_outside(const Target& job, bool force);
/// The part of that which runs on each node.
int stacks_on_node(const std::string& job, bool force);

}  // namespace rankbar::cli
