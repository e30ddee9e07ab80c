#pragma once

#include <memory>
#include <optional>
#include <set>

#include "launch/launch.hpp"
#include "launch/time_left.hpp"
#include "os/token_bucket.hpp"
#include "os/worker.hpp"

namespace rankbar::detail {

struct TimeLimit {
  double used = 0;
  double left = 0;
};

/// How long the job may run: as the settings say, or else until the first limit of its scheduler
/// and its launcher. Only rank 0 asks those.
class Allocation {
 public:
  /// On the application's thread, since it copies the environment. Starts nothing.
  Allocation(std::optional<double> limit_from_now, const Launch& launch);

  /// Never waits: the scheduler's command, when it is due, runs on a thread of its own. `elapsed`
  /// counts from construction. One thread at a time.
  /// `suspended` is as Clock::suspended.
  std::optional<TimeLimit> limit(double elapsed, double suspended = 0);
  /// As in SchedulerAnswer. It is false until the scheduler has answered.
  bool is_no_task() const;
  /// For the end of a short job. Waits briefly for a query that would tell `is_no_task`.
  void wait_for_answer();

 private:
  struct Answers;

  void ask_if_due(double elapsed, double suspended);

  std::optional<double> limit_from_start_;
  TimeSpan of_launcher_;
  std::set<const LaunchSystem*> systems_;  // those to ask
  std::shared_ptr<Answers> answers_;       // null if there are none
  double suspended_ = 0;
  TokenBucket extra_queries_{5, 60};
  double next_query_ = 0;
  Worker worker_;
};

}  // namespace rankbar::detail
