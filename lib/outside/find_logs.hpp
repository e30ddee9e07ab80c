#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "outside/log_shelf.hpp"
#include "outside/queue.hpp"

namespace rankbar::cli {

/// Each gives the logs of programs in the order of their last writes, with the one that says most
/// about the latest program at the end.
std::vector<OpenLog> logs_in_folder(const std::filesystem::path& folder, LogShelf& shelf);
/// Only those that this job has written. `queue` has the user's other jobs.
std::vector<OpenLog> logs_of_job(const QueuedJob& job, const std::vector<QueuedJob>& queue,
                                 LogShelf& shelf);

/// Why a job has ended, as its launcher or scheduler has written at the end of this file.
std::string last_words_in(const std::filesystem::path& path, double written_since);

}  // namespace rankbar::cli
