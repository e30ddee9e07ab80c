#pragma once

#include <vector>

#include "estimate/roster.hpp"
#include "estimate/watch.hpp"
#include "job/courier.hpp"
#include "record/letter.hpp"
#include "transport/ledger.hpp"

namespace rankbar::detail {

/// The latest letter of each rank of a job that has no rounds, and what they add up to.
class Postbag {
 public:
  Postbag(int ranks, Labels& labels, Roster& roster)
      : ranks_(ranks), labels_(labels), roster_(roster) {}

  void put(Arrival arrival);
  void clear() { ledger_ = {}; }

  struct View {
    Sheet merged;
    Coverage coverage;
    int unheard = 0;   // ranks that have never written
    int alive = 0;     // ranks that have not closed, and still give signs of life
    int deferred = 0;  // of those, ranks that wait only for their own exit
  };
  View view(double now, const Listening& listening) const;

 private:
  int ranks_;
  Labels& labels_;
  Roster& roster_;
  Ledger ledger_;
  std::map<int, LifeSign> signs_;
};

}  // namespace rankbar::detail
