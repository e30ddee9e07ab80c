#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "os/clock.hpp"
#include "outside/outside_view.hpp"
#include "runs/read_runs.hpp"

namespace rankbar::cli {

using detail::Problems;
using detail::Run;

/// The shared directory. Throws std::runtime_error if there is no telling where it is.
std::filesystem::path shared_directory();

/// Makes the LogShelf of a command, and tells of program files that cannot be used.
LogShelf make_shelf(const ReadingOptions& options);

/// Whether SLURM may know more than the job has written.
bool is_worth_asking_slurm(const Status& status);

/// Whether the user means a file, and no folder or job. A job goes before a file of the same plain
/// name.
bool names_a_file(const std::string& target);

/// Whether a file holds Statuses, and is no program's log.
bool holds_statuses(const std::filesystem::path& file);

/// Reads a job again and again: by its id, as an array's task such as 812_3, or from a status file,
/// a log or a folder. A job that does not use rankbar is read from its logs.
class Target {
 public:
  explicit Target(std::string name, ReadingOptions options = {})
      : name_(std::move(name)), options_(std::move(options)) {}

  const std::string& name() const { return name_; }

  /// Nothing if nothing has been published under that name. Each problem is told once, on standard
  /// error. A read that fails is tried again for `timeout` seconds. Throws std::runtime_error
  /// after that, and for a status file that cannot be used.
  std::optional<Status> read(double timeout);
  /// As `read`, for a command that reads only once. Also throws if nothing has been published.
  Status read_or_throw();
  /// The runs that the last `read` found in the shared directory.
  const std::vector<Run>& runs() const { return runs_; }
  /// Of the last `read`, if that was of a job that does not use rankbar.
  const std::optional<OutsideView>& outside() const { return outside_; }
  /// What SLURM then said: one job, or the tasks of an array. Empty for a log or a folder.
  const std::vector<QueuedJob>& in_slurm() const { return in_slurm_; }
  /// For a job whose steps that use rankbar have ended: the one that runs now, if a log shows it.
  std::optional<Status> read_later_step(const Status& reported);
  /// Whether it is an array that does not use rankbar, which has no one Status.
  bool is_outside_array();
  /// The sum of such an array's tasks.
  Status read_outside_array();

  [[noreturn]] void throw_not_found() const;

 private:
  std::optional<Status> read_once(Problems& problems);
  std::optional<Status> read_file();
  void ask_slurm_if_due();
  LogShelf& shelf();

  std::string name_;
  ReadingOptions options_;
  bool is_status_file_ = false;
  std::optional<LogShelf> shelf_;
  std::optional<OutsideView> outside_;
  std::vector<QueuedJob> queue_;
  std::vector<QueuedJob> in_slurm_;
  std::optional<detail::Stopwatch> since_query_;
  detail::Stopwatch since_work_;  // was last seen in the job's log
  detail::File piped_;            // what a pipe has given
  Problems told_;
  std::vector<Run> runs_;
};

/// Prints the problems that are not yet in `told`.
void tell(const Problems& problems, Problems& told);

}  // namespace rankbar::cli
