#pragma once

#include <map>
#include <memory>
#include <vector>

#include "rankbar/status.hpp"
#include "runtime/request_server.hpp"
#include "system/token_bucket.hpp"

namespace rankbar::detail {

/// Gives each `stalled` or `silent` alert the stacks that the ranks had when it was raised.
class AlertStacks {
 public:
  /// Without a server it does nothing.
  explicit AlertStacks(const std::shared_ptr<RequestServer>& server) : server_(server) {}

  /// Holds a new alert back for a few seconds at most, so that it comes with its stacks. `silent`
  /// ranks are not waited for. With `is_last`, nothing is held back.
  void add_to(std::vector<Alert>& alerts, double now, const std::vector<int>& silent, bool is_last);
  /// Asks again for the stacks that can be had only by stopping a thread. Returns false once there
  /// is no such stack left to wait for.
  bool force(const std::vector<Alert>& alerts, double now);

 private:
  static constexpr double longest_hold = 5;

  struct Entry {
    double raised_at = 0;
    bool is_shown = false;
    bool is_final = false;
    bool is_forced = false;
    std::vector<StackGroup> stacks = {};
  };

  std::weak_ptr<RequestServer> server_;
  std::map<std::int64_t, Entry> entries_;  // by the alert's id
  TokenBucket collections_{10, 60};
};

}  // namespace rankbar::detail
