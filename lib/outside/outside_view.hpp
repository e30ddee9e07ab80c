#pragma once

#include <filesystem>
#include <optional>
#include <rankbar/status.hpp>
#include <vector>

#include "outside/log_shelf.hpp"
#include "outside/queue.hpp"

namespace rankbar::cli {

/// A job that does not use rankbar.
struct OutsideView {
  Status status;
  OpenLog open = {};  // its log is null if none was found
};

// These two throw std::runtime_error, which says why there is nothing to show.
OutsideView view_of_log(const std::filesystem::path& path, LogShelf& shelf);
OutsideView view_of_folder(const std::filesystem::path& folder, LogShelf& shelf);
/// `queue` has the user's other jobs.
OutsideView view_of_job(const QueuedJob& job, const std::vector<QueuedJob>& queue, LogShelf& shelf);

/// Whether a log shows work that has begun since the job last reported.
bool is_later_step(const Status& outside, const Status& reported);

/// Adds what a job cannot tell itself: that it is suspended, or why it was ended. A suspended one
/// reads as running.
void add_cause(Status& status, const detail::SlurmJob& job);

}  // namespace rankbar::cli
