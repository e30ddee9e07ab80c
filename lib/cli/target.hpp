#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cli/runs.hpp"

namespace rankbar::cli {

/// The shared directory. Throws std::runtime_error if there is no telling where it is.
std::filesystem::path shared_directory();

/// Nothing if nothing has been published under that name. Throws std::runtime_error for a status
/// file that cannot be used.
std::optional<Status> read_target(const std::string& target, Problems& problems);

}  // namespace rankbar::cli
