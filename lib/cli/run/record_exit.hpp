#pragma once

#include <filesystem>
#include <optional>

namespace rankbar::cli {

/// Adds an exit code to a status file that lacks one. A code other than 0 makes its job failed.
/// Does nothing if the file cannot be read or written.
void record_exit(const std::filesystem::path& status_file, std::optional<int> exit_code);

}  // namespace rankbar::cli
