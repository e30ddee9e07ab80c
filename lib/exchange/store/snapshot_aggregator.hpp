#pragma once

#include <vector>

#include "alerts/alert_tracker.hpp"
#include "exchange/rounds/report_overlay.hpp"
#include "exchange/store/async_store_client.hpp"
#include "record/rank_locations.hpp"
#include "record/rank_snapshot.hpp"

namespace rankbar::detail {

/// The latest letter of each rank of a job that has no rounds, and what they add up to.
class SnapshotAggregator {
 public:
  SnapshotAggregator(int ranks, Labels& labels, RankLocations& locations)
      : ranks_(ranks), labels_(labels), locations_(locations) {}

  void put(ReceivedSnapshot received);
  void clear() { overlay_ = {}; }

  struct View {
    Snapshot merged;
    Coverage coverage;
    int unheard = 0;   // ranks that have never written
    int alive = 0;     // ranks that have not closed, and still give signs of life
    int deferred = 0;  // of those, ranks that wait only for their own exit
  };
  View view(double now, const Listening& listening) const;

 private:
  int ranks_;
  Labels& labels_;
  RankLocations& locations_;
  ReportOverlay overlay_;
  std::map<int, Heartbeat> heartbeats_;
};

}  // namespace rankbar::detail
