#pragma once

// The shared directory is laid out as ROOT/JOB.rankbar/RUN/status.json. A run is one Job of one
// launch.

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "os/process.hpp"

namespace rankbar::detail {

inline constexpr std::string_view job_suffix = ".rankbar";
inline constexpr std::string_view status_name = "status.json";
inline constexpr std::string_view history_name = "history.jsonl";
/// Rank 1's Status, while rank 0 is silent.
inline constexpr std::string_view stand_in_name = "rank1.json";
inline constexpr std::string_view request_name = "request";
inline constexpr std::string_view answer_name = "answer";
// These two are only in the run of a job without a handshake.
inline constexpr std::string_view invitation_name = "invitation";
inline constexpr std::string_view last_updates_name = "last-updates";

// Beside the runs, in a job's folder. See runs/archive.hpp.
inline constexpr std::string_view archive_suffix = ".archive";
inline constexpr std::string_view sweep_stamp_name = ".rankbar-swept";

/// Starts the name of each run of that task of an array.
inline std::string task_prefix(std::int64_t task) { return "task" + std::to_string(task) + "-"; }

/// `configured`, or else $XDG_STATE_HOME/rankbar. Nothing if not even HOME is set.
std::optional<std::filesystem::path> root_folder(const std::optional<std::string>& configured,
                                                 const Variables& variables);
std::filesystem::path job_folder(const std::filesystem::path& root, std::string_view job);

/// Any text as one harmless part of a path. Different texts give different names.
std::string file_name_for(std::string_view text);
/// A name that no other run has.
std::string fresh_run_name();

/// The present by the clock that stamps the folder's files, which need not be this host's.
double time_in(const std::filesystem::path& folder);

/// Whether it is a folder of this user's, and no link.
bool is_own_folder(const std::filesystem::path& folder);

/// Only what rankbar wrote, so a folder with anything else in it stays.
void remove_run(const std::filesystem::path& run);

/// Removes the jobs that have been quiet for a week, for which it looks once a day. Of the jobs
/// that have no id from a scheduler or from the user, it keeps only the latest.
void clear_old_jobs(const std::filesystem::path& root);

}  // namespace rankbar::detail
