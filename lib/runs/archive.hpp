#pragma once

// A job with many runs, such as a large array, would fill a quota with their folders. So the last
// Status of each ended run becomes a line of an archive, and its folder is removed. Each hundred
// tasks share one archive.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "rankbar/status.hpp"

namespace rankbar::detail {

/// The file in the job's folder that holds this task's runs, or those of a job that is no array.
std::string archive_name(std::optional<std::int64_t> task);
inline constexpr std::size_t most_archive_bytes = 2 << 20;

/// For a run's last Status. Archives it at once, if it is a task of a large array. Throws
/// std::runtime_error.
void archive_own_run(const std::filesystem::path& run, const Status& last);

/// Archives the runs of a job that are over, if they are many or old. Only one of a job's runs in
/// half a minute does that work. Throws std::runtime_error.
void archive_other_runs(const std::filesystem::path& job, const Status& own);

}  // namespace rankbar::detail
