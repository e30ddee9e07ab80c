#pragma once

#include <vector>

#include "exchange/rounds/report_overlay.hpp"
#include "exchange/store/async_store_client.hpp"
#include "record/job_view.hpp"
#include "record/rank_locations.hpp"
#include "record/rank_snapshot.hpp"

namespace rankbar::detail {

/// The latest snapshot of each rank of a job that has no rounds, and what they add up to.
class SnapshotAggregator {
 public:
  /// `own_rank` is the reader's, which JobView::other_ranks leaves out.
  SnapshotAggregator(int ranks, Labels& labels, RankLocations& locations, int own_rank = -1)
      : ranks_(ranks), own_rank_(own_rank), labels_(labels), locations_(locations) {}

  void put(ReceivedSnapshot&& received);
  void clear() {
    overlay_ = {};
    heartbeats_.clear();
    found_silent_.clear();
  }

  struct View : JobView {
    int unheard = 0;   // ranks that have never written
    int alive = 0;     // ranks that have not closed, and whose heartbeat has not expired
    int deferred = 0;  // of those, ranks that wait only for their own exit
  };
  View view(double now, const Listening& listening);

 private:
  bool is_silent(int rank, Listening listening);
  void check_heartbeats(double now, const Listening& listening, View& view);
  static void add_rank(Snapshot& sum, int rank, const ReportOverlay::RankReports& reports,
                       const Table<BarRecord>& pool, const Coverage& coverage);

  int ranks_;
  int own_rank_;
  Labels& labels_;
  RankLocations& locations_;
  ReportOverlay overlay_;
  std::map<int, Heartbeat> heartbeats_;
  std::map<int, double> found_silent_;  // by rank, the start of the listening that showed it
};

}  // namespace rankbar::detail
