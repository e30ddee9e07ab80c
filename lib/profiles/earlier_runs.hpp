#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "launch/launch.hpp"
#include "os/worker.hpp"
#include "profiles/profile_files.hpp"
#include "profiles/profile_follower.hpp"
#include "rankbar/status.hpp"

namespace rankbar::detail {

/// On rank 0, follows the earlier runs of this program, and records this one for later runs. Files
/// are read and written on a thread of their own. One thread at a time may call it.
class EarlierRuns {
 public:
  /// On the application's thread. Null if this job neither uses profiles nor leaves one. `command`
  /// is that of the program, unless the program is this process.
  static std::unique_ptr<EarlierRuns> start(const std::filesystem::path& root, const Launch& launch,
                                            const std::string& job_name,
                                            const std::optional<Strings>& command);

  /// An empty `job` says that this run is unlike any other, for good.
  std::optional<Expectation> observe(double now, const std::optional<JobProgress>& job);
  /// The run behind the last result of `observe`.
  const std::optional<EarlierRun>& followed() const { return followed_; }

  /// For a job that is done. Waits only briefly for the file system.
  void save(double unix_time);

 private:
  struct Files;
  struct Candidate {
    ProfileFollower follower;
    double time = 0;
    bool has_same_arguments = false;
    bool is_trusted = false;  // without any sign from this run that it does the same work
  };

  std::shared_ptr<Files> files_;
  Worker worker_{Worker::Runs::only_on_a_thread};
  bool reads_standard_input_ = false;
  bool is_comparable_ = true;
  ProfileRecorder recorder_;
  std::vector<Candidate> candidates_;
  std::optional<EarlierRun> followed_;
};

}  // namespace rankbar::detail
