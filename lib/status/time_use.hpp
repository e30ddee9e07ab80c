#pragma once

#include <map>
#include <optional>

#include "alerts/finding.hpp"
#include "count/registry.hpp"
#include "rankbar/status.hpp"
#include "status/course.hpp"

namespace rankbar::detail {

// The kinds of loss, as in TimeUse::losses.
inline constexpr const char* loss_waiting = "waiting";
inline constexpr const char* loss_finished_early = "finished_early";
inline constexpr const char* loss_stalled = "stalled";

/// On rank 0, adds up where the job's time goes, from one view to the next.
class TimeUseMeter {
 public:
  /// `before_joining` is as in Course.
  explicit TimeUseMeter(std::int64_t cores_per_rank, double before_joining = 0)
      : cores_per_rank_(cores_per_rank), course_(before_joining) {}

  /// `status` is that of the same view, and `suspended` is as in Clock.
  TimeUse update(const Status& status, const Evidence& evidence, const Coverage& coverage,
                 const Captions& captions, double suspended = 0);

 private:
  /// In seconds of one rank.
  struct Account {
    double seconds = 0;
    std::map<int, double> behind;

    void add(double more, std::optional<int> rank);
  };
  struct BarTime {
    Count pass = 0;
    double earlier_passes = 0;
    double elapsed = 0;  // of `pass`
    // Which rank the early ones have waited for is certain only when the pass ends.
    double finished_early = 0;
    std::optional<int> last_rank;
  };

  void add_bars(double passed, const Evidence& evidence, const Coverage& coverage);
  void add_waiting(const Status& status, const Evidence& evidence, const Coverage& coverage);
  void add_stall(const Status& status, const JobRecord& job);
  std::vector<std::optional<double>> relative_slowness(const UsageRecord& usage, int ranks);
  Loss loss_of(const Account& account, const RankLocations& locations) const;

  std::int64_t cores_per_rank_;
  CourseMeter course_;
  double now_ = 0;
  double waited_ = 0;  // as the ranks have last told it
  double lost_part_ = 1;
  double median_slowness_ = 0;
  std::map<Key, BarTime> bars_;
  std::optional<Account> waiting_;
  Account finished_early_;
  Account stalled_;
  double present_stall_ = 0;  // seconds of it that are in `stalled_`
};

}  // namespace rankbar::detail
