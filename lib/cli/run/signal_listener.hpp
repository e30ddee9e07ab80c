#pragma once

#include <sys/types.h>

#include <csignal>

#include "cli/run/parent_state.hpp"
#include "os/file.hpp"

namespace rankbar::cli {

/// A descriptor from which this process reads its signals, all of which are blocked. Throws
/// std::system_error.
detail::File open_signals();

bool is_stopped(pid_t process);

constexpr bool is_stop_signal(int signal) {
  return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/// The listener's word that the program has left the process group, and that the listener has too.
constexpr char left_the_group = 127;

/// The whole life of the idle helper that SignalForwarder starts. It writes the number of each
/// signal that it gets to `socket`, as one byte. When it reads a byte, it answers with a zero.
int listen_for_signals(int socket, pid_t program, const ParentState& state);

}  // namespace rankbar::cli
