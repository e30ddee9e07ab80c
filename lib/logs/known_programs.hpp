#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "logs/programs.hpp"

namespace rankbar::cli {

/// Those of the user and of the site, and then those that are installed under `prefix`. `folders`
/// is RANKBAR_PROGRAMS.
std::shared_ptr<Programs> known_programs(const std::optional<std::string>& folders,
                                         const std::filesystem::path& prefix);

}  // namespace rankbar::cli
