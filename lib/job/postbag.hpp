#pragma once

#include <vector>

#include "estimate/roster.hpp"
#include "estimate/watch.hpp"
#include "record/letter.hpp"
#include "transport/ledger.hpp"

namespace rankbar::detail {

/// How long a writer that promised to write within `period` may be quiet before it counts as gone.
inline double lifetime_of(double period) { return 3 * period + 3; }

/// The latest letter of each rank of a job that has no rounds, and what they add up to.
class Postbag {
 public:
  Postbag(int ranks, Labels& labels, Roster& roster)
      : ranks_(ranks), labels_(labels), roster_(roster) {}

  void put(Letter letter, double written_at);
  void clear() { ledger_ = {}; }

  struct View {
    Sheet merged;
    Coverage coverage;
    int unheard = 0;  // ranks that have never written
    int alive = 0;    // ranks that have not closed, and are not silent
  };
  /// Silence counts only between `listening_since` and `listened_at`.
  View view(double now, double listening_since, double listened_at) const;

 private:
  int ranks_;
  Labels& labels_;
  Roster& roster_;
  Ledger ledger_;
  std::map<int, double> periods_;
};

}  // namespace rankbar::detail
