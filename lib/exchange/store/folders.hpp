#pragma once

// The shared directory is laid out as ROOT/JOB.rankbar/RUN/{status.json,0.letter,1.letter,...}. A
// run is one Job of one launch.

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "system/process.hpp"

namespace rankbar::detail {

inline constexpr std::string_view job_suffix = ".rankbar";
inline constexpr std::string_view status_name = "status.json";
inline constexpr std::string_view history_name = "history.jsonl";
inline constexpr std::string_view snapshot_suffix = ".letter";
/// Snapshots that are written only while the job's usual channel stands still.
inline constexpr std::string_view fallback_suffix = ".supplement";
inline constexpr std::string_view request_name = "request";
inline constexpr std::string_view answer_suffix = ".answer";

inline constexpr std::string_view stop_request_name = "stop";
inline constexpr std::string_view stop_answer_suffix = ".promise";

// Beside the runs, in a job's folder. See output/archive.hpp.
inline constexpr std::string_view archive_suffix = ".archive";
inline constexpr std::string_view sweep_stamp_name = ".rankbar-swept";

/// Starts the name of each run of that task of an array.
inline std::string task_prefix(std::int64_t task) { return "task" + std::to_string(task) + "-"; }

inline bool is_name_in_a_run(std::string_view name) {
  return name == status_name || name == history_name || name == request_name ||
         name == stop_request_name || name.ends_with(snapshot_suffix) ||
         name.ends_with(fallback_suffix) || name.ends_with(answer_suffix) ||
         name.ends_with(stop_answer_suffix);
}

/// `configured`, or else $XDG_STATE_HOME/rankbar. Nothing if not even HOME is set.
std::optional<std::filesystem::path> root_folder(const std::optional<std::string>& configured,
                                                 const Variables& variables);
std::filesystem::path job_folder(const std::filesystem::path& root, std::string_view job);

/// With its parents, for the user alone. Throws std::system_error.
void make_private_folders(const std::filesystem::path& folder);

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

/// One run's folder, made when it is first needed. Any thread may ask.
class RunFolder {
 public:
  /// How ranks that have no other channel find the same folder.
  enum class Matching {
    agreed,     // the name is this run's alone
    in_order,   // it is this launch's alone: each rank's nth Job joins the others' nth
    latest_run  // earlier launches had it too: join the next recent run that lacks this rank
  };

  /// Seconds after its last write for which a run may still gain a rank.
  static constexpr double open_for = 120;

  /// Says of a recent run that it cannot be this launch's. `now` is by the file system's clock.
  using IsOver = bool (*)(const std::filesystem::path& run, double now);

  RunFolder(std::filesystem::path stem, Matching matching = Matching::agreed, int rank = 0,
            IsOver is_over = nullptr)
      : stem_(std::move(stem)), matching_(matching), rank_(rank), is_over_(is_over) {}

  /// Throws std::runtime_error, and tries again at the next call.
  std::filesystem::path path();
  /// Creates nothing, and is empty until it is known which run this is.
  std::filesystem::path known_path();
  /// This rank's snapshot in the run before, if there was one.
  std::filesystem::path earlier_snapshot();
  int rank() const { return rank_; }
  std::filesystem::path root() const { return stem_.parent_path().parent_path(); }

 private:
  std::filesystem::path find_run();

  const std::filesystem::path stem_;
  const Matching matching_;
  const int rank_;
  const IsOver is_over_;
  std::mutex mutex_;
  std::filesystem::path path_;
  std::filesystem::path earlier_snapshot_;
};

}  // namespace rankbar::detail
