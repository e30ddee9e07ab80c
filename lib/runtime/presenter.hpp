#pragma once

#include <memory>
#include <optional>

#include "alerts/alert_tracker.hpp"
#include "exchange/exchange.hpp"
#include "measure/local_state.hpp"
#include "output/output_dispatcher.hpp"
#include "runtime/setup.hpp"
#include "status/bar_memory.hpp"
#include "system/allocation.hpp"

namespace rankbar::detail {

/// Turns the exchange's view into a Status and, on rank 0, into alerts and output.
class Presenter {
 public:
  Presenter(const Setup& setup, LocalState& local, Exchange& exchange);

  /// For any thread.
  Status status(double now);

  /// One thread at a time. `last` says that the job has ended, and how: `done` stands for having
  /// closed, which may turn out as failed.
  void present(double now, std::optional<State> last);
  /// Seconds between presentations.
  double period() const { return period_; }

  /// Whether the last Status has been made. Same thread as `present`.
  bool is_over() const { return last_.has_value(); }

  OutputDispatcher& outputs() { return outputs_; }

 private:
  Status compose(double now, const Snapshot& merged, const Coverage& coverage);
  void watch(Status& status, const Snapshot& merged, const Coverage& coverage, bool last);
  State ending(State last, const Status& status, const Snapshot& merged) const;
  void advise(const Status& status, const Snapshot& merged, const Coverage& coverage);

  const Config config_;
  const Launch launch_;
  const std::string host_ = host_name();
  const bool any_polled_;
  const bool quiet_without_bars_;
  const double period_;
  const std::shared_ptr<Console> console_;
  LocalState& local_;
  Exchange& exchange_;
  OutputDispatcher outputs_;
  bool has_shown_a_bar_ = false;

  // Under the desk's mutex.
  double started_at_ = 0;  // Unix time
  Allocation allocation_;
  std::optional<TimeLimit> limit_;
  BarMemory memory_;
  AlertTracker alert_tracker_;
  std::vector<Alert> alerts_;
  std::optional<Status> last_;
};

}  // namespace rankbar::detail
