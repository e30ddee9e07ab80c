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

inline constexpr int most_messages_a_turn = 4;

/// Time between one rank's reports of one message each.
double report_period(int ranks, double interval);

/// Decides when a rank reports straight to rank 0, and what it says.
class Reporter {
 public:
  Reporter(int rank, int ranks, double interval)
      : rank_(rank), ranks_(ranks), interval_(interval) {}

  /// Whether it is this rank's turn. Ask at every step, also while the rounds are on time.
  bool due(double now, bool overdue);

  /// A few reports, each within limits::message_bytes, of what rank 0 may not have. What has waited
  /// longest comes first.
  std::vector<Report> compose(double now, const Snapshot& own, const Labels& labels,
                              const Rounds& rounds);

 private:
  struct Told {
    std::uint64_t stamp = 0;
    double time = -1;
  };
  template <class>
  struct ToldTable : std::map<Key, Told> {};

  int rank_;
  int ranks_;
  double interval_;
  bool overdue_ = false;
  double next_turn_ = 0;
  PerPart<ToldTable> told_;
  std::unordered_set<Key> named_;
};

/// All that a rank has to say, for a reader that may have heard nothing before. `rounds` is null in
/// a job that has none.
Report full_report(int rank, const Snapshot& own, const Labels& labels, const Rounds* rounds);

}  // namespace rankbar::detail
