#pragma once

#include <map>
#include <optional>

#include "record/report.hpp"
#include "record/snapshot.hpp"

namespace rankbar::detail {

/// The latest direct reports of each rank, for as long as they are newer than the rounds.
class ReportOverlay {
 public:
  struct RankReports {
    double heard_at = -1e300;
    PerPart<NewsTable> news;
  };

  /// Reports may come in any order, and more than once.
  void enter(Report report, Labels& labels, double now);
  /// Forgets what `merged` has overtaken.
  void settle(const Snapshot& merged);

  const std::map<int, RankReports>& by_rank() const { return by_rank_; }

  /// The part of `merged` that belongs to ranks with no news of it.
  Snapshot rest_of(Snapshot merged) const;
  /// Adds the news to such a rest.
  void add_to(Snapshot& rest) const;

 private:
  std::map<int, RankReports> by_rank_;
};

/// What a rank last said of itself.
JobRecord job_of(const ReportOverlay::RankReports& reports);

/// For ranks that have fallen silent: their counts stand, but nothing backs their speed or their
/// hardware readings.
void forget_rates(Snapshot& rest);

}  // namespace rankbar::detail
