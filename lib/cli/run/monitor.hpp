#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "cli/run/followed_files.hpp"
#include "cli/run/printed_bar.hpp"
#include "cli/run/run.hpp"
#include "inspect/shared_page.hpp"
#include "settings/config.hpp"
#include "system/clock.hpp"
#include "system/launch.hpp"

namespace rankbar::cli {

/// What the main thread and the monitor's tell each other. Neither ever waits for the other's
/// locks.
struct MonitorState {
  // From the main thread.
  std::atomic<bool> is_stopped{false};
  std::atomic<bool> was_told_to_end{false};
  std::atomic<bool> has_exited{false};  // set after `exit`, and after all output has been copied
  detail::ProgramExit exit;
  // From the monitor's.
  std::atomic<std::uint64_t> heartbeats{0};
};

/// Makes one rank of a Job out of what a program prints and does in MPI.
class Monitor {
 public:
  /// Call it before the program starts, since it notes what a followed file already holds.
  Monitor(const RunOptions& options, const detail::Config& config, const detail::Launch& launch,
          std::optional<ProgressRules> rules, const detail::SharedPage& page);

  /// Returns when the program has ended and the Job is closed. `copies` are OutputCopier::copies,
  /// and the descriptor `exited` becomes readable when `state.has_exited` has been set.
  void watch(pid_t program, const std::vector<int>& copies, int exited, MonitorState& state);

 private:
  struct Stream {
    int socket;
    LineSplitter lines;
    bool is_open = true;
  };

  void read_line(std::string_view line);
  bool read_streams(double seconds);
  void read_files(double now);
  void sample(double now, const MonitorState& state);
  void explain(double now, bool has_ended);
  void note(std::string_view topic, const std::string& text) const;
  void close(MonitorState& state);

  const RunOptions& options_;
  const detail::Config& config_;
  const detail::Launch& launch_;
  const std::optional<ProgressRules> rules_;
  const std::string name_;
  const detail::SharedPage& page_;
  const detail::Stopwatch clock_{};
  std::optional<ProgressReader> reader_;
  std::optional<FollowedFiles> files_;
  std::vector<Stream> streams_;
  int exited_ = -1;
  std::vector<char> message_;
  double input_modified_at_ = -1;
  double next_file_check_ = 0;
  bool has_seen_progress_ = false;
  bool has_followed_a_run_ = false;  // which gives an ETA where the program's output does not

  Job job_;
  std::optional<PrintedBar> bar_;
  Bar mpi_bar_;
  std::uint64_t mpi_calls_ = 0;
  std::optional<double> stopped_at_;
  detail::ProgramSample program_;
};

}  // namespace rankbar::cli
