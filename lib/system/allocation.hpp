#pragma once

#include <memory>
#include <optional>
#include <string>

#include "system/child.hpp"
#include "system/launch.hpp"
#include "system/token_bucket.hpp"
#include "system/worker.hpp"

namespace rankbar::detail {

struct TimeLimit {
  double used = 0;
  double left = 0;
};

/// How long the job may run: as the settings say, or else as SLURM does.
class Allocation {
 public:
  /// On the application's thread, since it copies the environment. Starts nothing.
  Allocation(std::optional<double> limit_from_now, const Launch& launch);

  /// Never waits: squeue, when it is due, runs on a thread of its own. `elapsed` counts from
  /// construction. One thread at a time.
  std::optional<TimeLimit> limit(double elapsed);

 private:
  struct Times;

  std::optional<double> limit_from_start_;
  std::shared_ptr<Times> times_;
  std::string slurm_id_;
  Strings environment_;
  double last_call_ = 0;
  TokenBucket extra_queries_{5, 60};
  double next_query_ = 0;
  Worker worker_;
};

}  // namespace rankbar::detail
