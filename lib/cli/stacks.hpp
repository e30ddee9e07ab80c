#pragma once

#include <string>

namespace rankbar::cli {

/// `rankbar stacks`. Returns the exit code. Throws std::runtime_error.
int stacks(const std::string& target, bool force);

}  // namespace rankbar::cli
