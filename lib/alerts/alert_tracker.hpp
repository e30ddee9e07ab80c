#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "alerts/finding.hpp"
#include "rankbar/status.hpp"

namespace rankbar::detail {

/// Turns findings that last into alerts, and keeps each through short gaps.
class AlertTracker {
 public:
  /// With `last`, no later view will come, so the findings are raised and cleared at once.
  std::vector<Alert> update(double now, std::vector<Finding> findings,
                            const RankLocations& locations, bool last = false);

 private:
  struct Tracked {
    Finding finding;
    double since = 0;
    double seen = 0;
    std::optional<std::int64_t> id;  // once raised
  };

  std::map<std::pair<AlertKind, Key>, Tracked> tracked_;
  std::int64_t raised_ = 0;
};

}  // namespace rankbar::detail
