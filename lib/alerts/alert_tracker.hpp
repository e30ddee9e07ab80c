#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "alerts/finding.hpp"
#include "rankbar/status.hpp"

namespace rankbar::detail {

/// How far a merged sheet can be trusted.
struct Coverage {
  double age = 0;
  /// Every rank's part is recent, so what a rank is not doing counts as evidence.
  bool complete = true;
  std::vector<int> silent = {};
  double silent_for = 0;
  /// The merge of the ranks that are still heard, where others are not and these speak for the job.
  std::optional<JobRecord> heard = std::nullopt;
  /// If not empty, a standstill of `heard` is a stall, and this says why the others are not heard.
  std::string_view why_unheard = {};
  /// Of a polled job, which is then heard whatever its ranks are doing.
  bool all_share_a_directory = false;
};

/// Everything that a view gives reason to say, less what a graver finding explains.
std::vector<Finding> find_all(const Evidence& evidence, const Coverage& coverage);

/// Turns findings that last into alerts, and keeps each through short gaps.
class AlertTracker {
 public:
  /// In the `last` view nothing has time to last, so it is taken as it is.
  std::vector<Alert> update(double now, std::vector<Finding> findings,
                            const RankLocations& locations, bool last = false);

 private:
  struct Tracked {
    Finding finding;
    double since = 0;
    double seen = 0;
    std::optional<std::int64_t> id;  // once raised
  };

  std::map<std::pair<std::string, Key>, Tracked> tracked_;
  std::int64_t raised_ = 0;
};

}  // namespace rankbar::detail
