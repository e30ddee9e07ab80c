#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "alerts/alert_tracker.hpp"
#include "count/registry.hpp"
#include "launch/allocation.hpp"
#include "profiles/profile_follower.hpp"
#include "status/bar_memory.hpp"

namespace rankbar::detail {

/// Makes a Status from a view of the job, both in the job and in the `rankbar` command. It
/// remembers the earlier views, so a caller that must change nothing builds on a copy.
class StatusBuilder {
 public:
  struct Input {
    const JobView& view;
    const Labels& labels;
    const RankLocations& locations;
    Captions captions = {};
    std::optional<double> stall_after = std::nullopt;
    std::optional<TimeLimit> limit = std::nullopt;
    /// Asks earlier runs. Its argument is empty for a job that no other can be compared with.
    std::function<std::optional<Expectation>(const std::optional<JobProgress>&)> expect = nullptr;
    /// May add to the findings, and hold some back.
    std::function<void(std::vector<Finding>&)> diagnose = nullptr;
  };

  enum class Mode {
    keep_alerts,    // repeats the alerts of the last build
    update_alerts,  // raises the findings that have lasted
    last,           // the job has ended, so findings are raised at once
    once            // as `last`, for a reader that has seen no earlier view
  };

  /// `status` says which job this is, and the time. This sets its age, bars, alerts and hardware.
  Status build(Status status, const Input& input, Mode mode);

 private:
  void use_earlier_run(Status& status, const Input& input);
  void update_alerts(Status& status, const Input& input, Mode mode);
  void withhold_forecasts(Status& status, const JobView& view) const;

  BarMemory memory_;
  AlertTracker tracker_;
  std::vector<Alert> alerts_;
  bool is_in_known_pause_ = false;  // the job stands still where an earlier run did too
};

/// Marks the bars that no rank wants shown.
Captions with_hidden_bars(Captions captions, const Snapshot& merged, int rank);

}  // namespace rankbar::detail
