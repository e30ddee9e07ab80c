#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "control/diagnosis.hpp"
#include "output/output_dispatcher.hpp"
#include "profiles/earlier_runs.hpp"
#include "runtime/setup.hpp"
#include "runtime/stand_in.hpp"
#include "status/status_builder.hpp"
#include "status/time_use.hpp"

namespace rankbar::detail {

/// Builds a Status from the exchange's view, and publishes both for other threads to read. On rank
/// 0 it also raises the alerts and hands the Status to the outputs.
class Presenter {
 public:
  /// Never changed once it is published.
  struct Published {
    Status status;
    JobView view;
    StatusBuilder builder;
    std::optional<Expectation> expected;
  };

  Presenter(const Setup& setup, LocalState& local, Exchange& exchange,
            const std::shared_ptr<RequestServer>& requests = nullptr);

  // For any thread.
  /// As Engine::hand_over.
  void hand_over() { is_handed_over_ = true; }
  std::shared_ptr<const Published> published() const;
  Status status() const;
  /// Where rank 0 publishes the Status. Empty if that is not known.
  std::filesystem::path run_folder() const {
    return published_folder_ ? published_folder_->known_path() : "";
  }

  // For one thread at a time. A fault in these is only a warning.
  /// Returns the time by which it should be called again.
  double present_if_due(bool has_new_view) noexcept;
  /// `last` says how the job has ended. `done` stands for having closed, which may turn out as
  /// failed.
  void present(std::optional<State> last = std::nullopt) noexcept;
  /// The last Status of a job that RANKBAR_ABORT_AFTER ends. It keeps the alerts and their stacks.
  void present_abort() noexcept;
  /// As Diagnosis::force_stacks.
  bool force_stacks() { return diagnosis_.force_stacks(now()); }
  /// See WatchedProcess::reports_itself.
  bool has_outputs_of_its_own() const { return !watched_ || !watched_->reports_itself(); }
  void set_stop_time(std::optional<double> time) { stop_time_ = time; }
  double now() const { return clock_->now(); }
  bool is_over() const { return published()->status.state != State::running; }
  OutputDispatcher& outputs() { return outputs_; }

 private:
  Status header_at(double now);
  void publish(double now, std::optional<State> last);
  void show(const Published& latest);
  void replace(Published fresh);
  void add_outputs();
  void add_configured_outputs();
  void remove_configured_outputs();

  const Config config_;
  const Launch launch_;
  const std::string host_ = host_name();
  const LinkEnds link_;
  const bool has_handshake_;
  const bool quiet_without_bars_;
  const std::optional<WatchedProcess> watched_;
  const std::shared_ptr<Clock> clock_;
  const std::shared_ptr<Console> console_;
  const std::shared_ptr<RunFolder> published_folder_;
  const bool expects_directory_;
  LocalState& local_;
  Exchange& exchange_;

  // Only the presenting thread uses these.
  OutputDispatcher outputs_;
  Allocation allocation_;
  StatusBuilder builder_;
  Diagnosis diagnosis_;
  std::unique_ptr<EarlierRuns> earlier_runs_;  // may be null
  TimeUseMeter time_use_;
  std::optional<StandIn> stand_in_;  // on rank 1
  bool has_aborted_ = false;
  std::optional<double> stop_time_;
  std::optional<double> time_before_;  // from the start of the allocation to the join
  std::optional<State> last_;
  bool has_configured_outputs_ = false;
  std::atomic<bool> is_handed_over_{false};  // set by the application's thread
  bool has_shown_a_bar_ = false;
  double started_at_ = 0;  // Unix time
  double earliest_ = 0;    // for showing a round that has ended
  double next_ = 0;
  double last_cost_ = 0;

  mutable std::mutex mutex_;  // held only to copy or replace `published_`
  std::shared_ptr<const Published> published_;
};

}  // namespace rankbar::detail
