#pragma once

#include <optional>

#include "cli/run/run.hpp"
#include "launch/launch.hpp"
#include "logs/program_file.hpp"
#include "settings/config.hpp"

namespace rankbar::cli {

/// Starts the program, watches it, and ends this process as the program ends. Throws
/// std::system_error, but only before the program has started.
[[noreturn]] void run_as_parent(const RunOptions& options, const detail::Config& config,
                                const detail::Launch& launch, const Recognition& known);

}  // namespace rankbar::cli
