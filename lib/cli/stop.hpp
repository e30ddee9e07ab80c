#pragma once

#include <string>

namespace rankbar::cli {

/// `rankbar stop`. Returns the exit code, or throws std::runtime_error.
int stop(const std::string& target);

}  // namespace rankbar::cli
