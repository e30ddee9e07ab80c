#pragma once

#include <cstdint>
#include <map>
#include <unordered_set>
#include <vector>

#include "exchange/rounds/rounds.hpp"
#include "record/report.hpp"

namespace rankbar::detail {

/// Direct reports from all ranks together come to no more than this many a second.
inline constexpr double reports_per_second = 200;

inline constexpr int most_messages_per_report = 4;

/// Time between one rank's reports of one message each.
double report_period(int ranks, double interval);

/// Decides when a rank sends a point-to-point report to rank 0, and what the report contains.
class Reporter {
 public:
  Reporter(int rank, int ranks, double interval)
      : rank_(rank), ranks_(ranks), interval_(interval) {}

  /// Whether this rank should report now. Call it at every step, also when no round is overdue.
  bool due(double now, bool overdue);

  /// A few reports, each within limits::message_bytes, of entries that rank 0 may not have. The
  /// entries that were sent longest ago come first.
  std::vector<Report> compose(double now, const Snapshot& own, const Labels& labels,
                              const Rounds& rounds);

 private:
  struct Sent {
    std::uint64_t stamp = 0;
    double time = -1;
  };
  template <class>
  struct SentTable : std::map<Key, Sent> {};

  int rank_;
  int ranks_;
  double interval_;
  bool overdue_ = false;
  double next_report_at_ = 0;
  PerPart<SentTable> sent_;
  std::unordered_set<Key> sent_labels_;
};

/// All entries that no round has delivered, for a reader that may have missed earlier reports.
/// `rounds` is null in a job that has no rounds.
Report full_report(int rank, const Snapshot& own, const Labels& labels, const Rounds* rounds);

}  // namespace rankbar::detail
