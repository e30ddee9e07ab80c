#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "cli/run/helper_process.hpp"
#include "cli/run/parent_state.hpp"
#include "cli/run/program_probe.hpp"
#include "cli/run/program_progress.hpp"
#include "cli/run/stopper.hpp"
#include "launch/launch.hpp"
#include "logs/printed_bar.hpp"
#include "os/clock.hpp"
#include "settings/config.hpp"

namespace rankbar::cli {

/// Makes one rank of a Job out of what a program prints and does in MPI. It runs in a process of
/// its own, which may crash or hang without harm to the program.
class Monitor {
 public:
  struct Subject {
    const RunOptions& options;
    const detail::Config& config;
    const detail::Launch& launch;
    const Recognition& known;
    const SharedPage& page;
    const Outputs& outputs;
    const ParentState& state;
  };

  /// In the parent, before the program starts.
  explicit Monitor(const Subject& subject);

  /// The whole life of the monitor's process, which gives its exit code. The eventfd `wakeup` ends
  /// a sleep. If the job is aborted, the process exits with that code, and the parent ends the
  /// program.
  int watch(pid_t program, int wakeup) noexcept;

 private:
  void join();
  void show(const Progress& progress, const ProgressRules& rules);
  void check_for_own_job();
  RankbarPage page_of_rank() const;
  bool has_worked(double now);
  void sample(double now);
  void explain(double now, bool has_ended);
  void explain_progress(double now, bool has_ended);
  void note(std::string_view topic, const std::string& text) const;
  int exit_code() const;
  State outcome() const;
  void close();

  const RunOptions& options_;
  const detail::Config& config_;
  const detail::Launch& launch_;
  const ProgressRules* const rules_;  // null unless the command line shows them
  const SharedPage& page_;
  const Outputs& outputs_;
  const ParentState& state_;
  const std::string name_;
  const bool is_launcher_ = starts_a_launcher(options_);
  const std::vector<int> inherited_ = inheritable_descriptors();
  const detail::Stopwatch clock_{};
  ProgramProgress progress_;
  Stopper stopper_{options_.stop_in_time};
  pid_t pid_ = 0;

  bool has_seen_progress_ = false;
  bool has_followed_a_run_ = false;  // which gives an ETA where the program's output does not
  double next_container_check_ = 1;
  ActivityProbe activity_;
  double next_activity_check_ = 0;
  double active_at_ = 0;
  std::uint64_t completed_in_launch_ = 0;

  // The main thread writes these two, and rankbar's thread reads them.
  std::atomic<pid_t> own_job_process_{0};  // the last of the program's that has used rankbar itself
  std::atomic<bool> has_own_job_{false};
  std::int64_t looks_since_own_job_ = 0;  // since that process has ended

  Job job_;
  std::optional<PrintedBar> bar_;
  Bar mpi_bar_;
  std::uint64_t mpi_calls_ = 0;  // that are on that bar, or were made by a program with its own job
  std::optional<double> stopped_at_;
  detail::ProgramSample program_;
};

}  // namespace rankbar::cli
