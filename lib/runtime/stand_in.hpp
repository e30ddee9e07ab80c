#pragma once

#include <memory>

#include "alerts/alert_tracker.hpp"
#include "control/diagnosis.hpp"
#include "output/output_dispatcher.hpp"
#include "runs/run_folder.hpp"

namespace rankbar::detail {

/// Rank 0 cannot report its own silence, so rank 1 does: in the log, and in a file for the command.
class StandIn {
 public:
  /// `folder` may be null.
  StandIn(const std::shared_ptr<Console>& console, std::shared_ptr<RunFolder> folder, bool is_quiet)
      : console_(console), folder_(std::move(folder)), is_quiet_(is_quiet), outputs_(console) {}

  /// The alert about rank 0, if there is one. The caller holds the mutex of the LocalState.
  std::vector<Alert> alerts(double now, const Coverage& coverage, const Evidence& evidence,
                            Diagnosis& diagnosis);
  void show(const Status& status);
  void drain(double timeout) { outputs_.drain(timeout); }

 private:
  const std::shared_ptr<Console> console_;
  const std::shared_ptr<RunFolder> folder_;
  const bool is_quiet_;
  AlertTracker tracker_;
  OutputDispatcher outputs_;
  std::optional<std::int64_t> shown_;  // the alert's id
};

}  // namespace rankbar::detail
