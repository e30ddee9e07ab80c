#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "estimate/findings.hpp"
#include "rankbar/status.hpp"

namespace rankbar::detail {

/// How far a merged sheet can be trusted.
struct Coverage {
  double age = 0;
  /// Every rank's part is recent, so what a rank is not doing counts as evidence.
  bool complete = true;
  std::vector<int> silent = {};
  double silent_for = 0;
  /// How long rank 0 has been stalled, where that also keeps it from hearing the other ranks.
  std::optional<double> still_for = std::nullopt;
};

/// Everything that a view gives reason to say, less what a graver finding explains.
std::vector<Finding> find_all(const Evidence& evidence, const Coverage& coverage);

/// Turns findings that last into alerts, and keeps each through short gaps.
class Watch {
 public:
  /// In the `last` view nothing has time to last, so it is taken as it is.
  std::vector<Alert> update(double now, std::vector<Finding> findings, const Roster& roster,
                            bool last = false);

 private:
  struct Case {
    Finding finding;
    double since = 0;
    double seen = 0;
    std::optional<std::int64_t> id;  // once raised
  };

  std::map<std::pair<std::string, Key>, Case> cases_;
  std::int64_t raised_ = 0;
};

}  // namespace rankbar::detail
