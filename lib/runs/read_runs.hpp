#pragma once

// Reads what jobs have published. A file that cannot be used is passed over with a sentence in
// `problems`. A read that fails for the moment throws TransientError, since what is left without
// that file could look like a whole job.

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "os/file.hpp"
#include "status/overview.hpp"

namespace rankbar::detail {

using Problems = std::set<std::string>;

// `now` is by the file system's clock.

/// A Status from a file. If it should have been rewritten by now, it comes back as stale.
Run as_it_stands(Status written, const FileVersion& version, double now);

/// The content of a file or a pipe that the user has named. Throws as `read_if_changed` does.
std::string read_named_file(const std::filesystem::path& path, std::size_t limit,
                            FileVersion& version);

/// `is_named` says that the user has named it, so it may be a pipe. Throws std::runtime_error.
Run read_status_file(const std::filesystem::path& path, double now, bool is_named = false);

/// With a `task` of an array, it reads few of the other tasks' runs.
std::vector<Run> read_runs(const std::filesystem::path& job_folder, double now, Problems& problems,
                           std::optional<std::int64_t> task = std::nullopt);

}  // namespace rankbar::detail
