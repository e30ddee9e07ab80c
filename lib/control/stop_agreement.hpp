#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "control/stop_coordinator.hpp"
#include "count/registry.hpp"
#include "link/link.hpp"
#include "output/console.hpp"
#include "record/job_view.hpp"
#include "settings/config.hpp"

namespace rankbar::detail {

/// One rank's part in an agreed stop: it hears rank 0's proposals, promises, and says which call of
/// should_stop() is the one. Any thread may call it, and no call waits.
class StopAgreement {
 public:
  struct Options {
    int rank = 0;
    int ranks = 1;
    std::shared_ptr<Link> link = nullptr;  // null in a job of one rank
    std::optional<double> margin = std::nullopt;
    bool is_quiet = false;
  };

  StopAgreement(const Options& options, std::shared_ptr<const Clock> clock,
                std::shared_ptr<Console> console, std::shared_ptr<Registry> registry);

  /// Takes the latest view of the job. `time_limit` is rank 0's, as a time since joining.
  void observe(const JobView& view, std::optional<double> time_limit);
  /// When the time limit makes rank 0 propose a stop. Nothing unless the program calls should_stop.
  std::optional<double> stop_time();
  /// For `rankbar stop`, on rank 0. Returns whether the program has called should_stop.
  bool stop_by_command();

  /// Does what is due, and returns when more will be.
  double serve();

  enum class Verdict { go_on, wait, stop };
  /// For a call on a lockstep bar. After `wait`, step the link and ask again.
  Verdict check(Count call);

 private:
  std::optional<std::string> reason_to_stop(double now) const;
  std::optional<double> stop_time_locked() const;
  bool is_asked() const;
  double longest_step() const;
  bool makes_calls() const;
  Count next_call() const;
  void measure_step();
  void coordinate(double now);
  void hear(const Request& request);
  void advance(double now);
  bool is_agreeing() const;
  bool must_wait(Count call);

  const int rank_;
  const int ranks_;
  const StopTiming timing_;
  const std::optional<double> margin_;
  const bool is_quiet_;
  const std::shared_ptr<const Clock> clock_;
  const std::shared_ptr<Console> console_;
  const std::shared_ptr<Registry> registry_;
  StopFlags& flags_;
  const std::shared_ptr<Link> link_;

  std::mutex mutex_;  // guards all below
  JobRecord job_;
  std::optional<double> time_limit_;
  std::optional<StopCoordinator> coordinator_;  // on rank 0
  bool is_commanded_ = false;

  std::optional<Request> request_;  // the latest that this rank has heard
  Count promised_ = StopCoordinator::no_call;
  Count passed_ = 0;              // the highest call that `check` has let go on
  std::optional<Count> in_call_;  // the call that `check` has not decided yet
  double held_for_ = 0;           // since the promise
  double checked_at_ = 0;         // as Clock::running_time

  Count counted_calls_ = 0;  // these three measure the time between calls
  double counted_at_ = 0;
  double longest_gap_ = 0;
  double suspended_ = 0;  // in all, as of the last view
};

}  // namespace rankbar::detail
