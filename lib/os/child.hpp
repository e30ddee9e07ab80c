#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/file.hpp"

namespace rankbar::detail {

struct Pipe {
  /// Throws std::system_error.
  Pipe();

  File in;   // written to
  File out;  // read from
};

/// A program's path and its arguments, or NAME=value entries of an environment.
using Strings = std::vector<std::string>;

/// A copy of this process's environment. Only on the application's thread.
Strings copy_of_environment();

/// Starts a program that the application cannot notice: wait() never returns it, and its end raises
/// no SIGCHLD. It avoids fork(), which breaks MPI's registered memory. The program gets its own
/// session, so Ctrl-C does not reach it, and inherits no descriptors but `input` and `output`. An
/// empty File stands for /dev/null. Throws std::system_error.
void start_detached(const Strings& command, const Strings& environment, const File& input,
                    const File& output);

/// Runs `body` in a process that shares this one's memory, and that the application cannot notice.
/// Returns when it has ended. `body` may only make system calls. Throws std::system_error.
void run_in_hidden_process(int (*body)(void*), void* argument, int more_clone_flags = 0);

/// What a command on the PATH prints, up to `most_bytes`, or nothing if it takes over `timeout`
/// seconds. One that does not exist prints nothing. Throws std::system_error.
std::optional<std::string> output_of(const Strings& command, const Strings& environment,
                                     double timeout, const File& input = {},
                                     std::size_t most_bytes = 64 << 10);

}  // namespace rankbar::detail
