// `rankbar stop` for a known program that does not use rankbar.
#pragma once

#include <string>

#include "cli/target.hpp"

namespace rankbar::cli {

// Each returns the exit code, or throws std::runtime_error.
/// After the Target has been read. Where the program is asked by a file, it waits until it can
/// remove that.
int stop_from_outside(Target& job);
/// The part of that which runs on each node, for a program that is asked by a signal.
int signal_on_node(const std::string& job, const std::string& program);

}  // namespace rankbar::cli
