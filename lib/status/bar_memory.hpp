#pragma once

#include <map>
#include <string>
#include <vector>

#include "rankbar/status.hpp"

namespace rankbar::detail {

/// Completes each Status's bars with what only the earlier ones can tell.
class BarMemory {
 public:
  void update(double now, std::vector<BarStatus>& bars);

 private:
  struct Seen {
    std::int64_t pass = 0;
    int ranks = 0;
    std::int64_t count = 0;  // as merged
    std::int64_t floor = 0;  // the least count to show
    std::optional<double> fraction;
    std::optional<double> least_fraction;
    double changed_at = 0;
    int finished = 0;
    std::optional<double> rate = std::nullopt;  // as shown
    double ended_rate = 0;                      // of the ranks that finished last
    double ended_at = 0;
  };

  static void hold_lockstep_count(Seen& seen, BarStatus& bar);
  static void fade_out_finished_ranks(double now, Seen& seen, BarStatus& bar);

  std::map<std::string, Seen> seen_;
};

}  // namespace rankbar::detail
