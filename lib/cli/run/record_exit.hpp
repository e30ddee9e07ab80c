#pragma once

#include <filesystem>
#include <optional>

namespace rankbar::cli {

/// Adds an exit code to a status file that lacks one. A code other than 0 makes its job failed.
/// Does nothing if the file cannot be read or written.
void record_exit(const std::filesystem::path& status_file, std::optional<int> exit_code);

/// A launcher may kill rank 0 with no warning as soon as another rank fails. So that rank first
/// waits, for at most a second, until rank 0 has published an exit code in the run's folder.
void wait_until_exit_is_published(const std::filesystem::path& run_folder);

}  // namespace rankbar::cli
