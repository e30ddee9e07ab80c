#pragma once

#include <memory>
#include <optional>

#include "estimate/bar_memory.hpp"
#include "estimate/watch.hpp"
#include "job/desk.hpp"
#include "job/exchange.hpp"
#include "job/outlets.hpp"
#include "job/setup.hpp"
#include "system/allocation.hpp"

namespace rankbar::detail {

/// Turns the exchange's view into a Status and, on rank 0, into alerts and output.
class Presenter {
 public:
  Presenter(const Setup& setup, Desk& desk, Exchange& exchange);

  /// For any thread.
  Status status(double now);

  /// One thread at a time. `last` says that the job has ended, and how: `done` stands for having
  /// closed, which may turn out as failed.
  void present(double now, std::optional<State> last);
  /// Seconds between presentations.
  double period() const { return period_; }

  /// Whether the last Status has been made. Same thread as `present`.
  bool is_over() const { return last_.has_value(); }

  Outlets& outlets() { return outlets_; }

 private:
  Status compose(double now, const Sheet& merged, const Coverage& coverage);
  void watch(Status& status, const Sheet& merged, const Coverage& coverage, bool last);
  State ending(State last, const Status& status, const Sheet& merged) const;
  void advise(const Status& status, const Sheet& merged, const Coverage& coverage);

  const Config config_;
  const Launch launch_;
  const std::string host_ = host_name();
  const bool any_polled_;
  const bool quiet_without_bars_;
  const double period_;
  const std::shared_ptr<Console> console_;
  Desk& desk_;
  Exchange& exchange_;
  Outlets outlets_;
  bool has_shown_a_bar_ = false;

  // Under the desk's mutex.
  double started_at_ = 0;  // Unix time
  Allocation allocation_;
  std::optional<TimeLimit> limit_;
  BarMemory memory_;
  Watch watch_;
  std::vector<Alert> alerts_;
  std::optional<Status> last_;
};

}  // namespace rankbar::detail
