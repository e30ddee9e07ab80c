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
  void add_report(Report&& report, Labels& labels, double now);
  /// Drops reported values for which `merged` holds a later round.
  void drop_superseded(const Snapshot& merged);

  const std::map<int, RankReports>& by_rank() const { return by_rank_; }

  /// `merged`, less the shares for which a rank has reported a newer value.
  Snapshot without_reported(Snapshot merged) const;
  /// Adds the reported values to a result of `without_reported`.
  void add_to(Snapshot& rest) const;

 private:
  std::map<int, RankReports> by_rank_;
};

/// Merges one rank's newest values of one kind into `table`.
template <class Part>
void add_news(Table<Part>& table, const ReportOverlay::RankReports& reports) {
  for (const auto& [key, news] : reports.news.of<Part>()) {
    if (table.size() >= most_keys<Part> && !table.contains(key)) continue;
    Entry<Part>& entry = table[key];
    merge(entry.value, news.now.value);
    entry.time = std::max(entry.time, reports.heard_at);
  }
}

/// The JobRecord in a rank's latest report.
JobRecord job_of(const ReportOverlay::RankReports& reports);

/// For ranks that have stopped reporting: keeps their counts, but clears their rates and hardware
/// readings, which are out of date.
void forget_rates(Snapshot& rest);

}  // namespace rankbar::detail
