#pragma once

#include <map>
#include <string>

#include "alerts/finding.hpp"
#include "rankbar/status.hpp"
#include "record/sample.hpp"

namespace rankbar::detail {

/// On rank 0, divides a run's time into the parts of a Course. What a stretch of time was is known
/// only when the next step ends it, so until then it is the run's ending, or a hang.
class CourseMeter {
 public:
  explicit CourseMeter(double before_joining) { settled_.before_joining = before_joining; }

  /// `status` is that of the same view, and `seconds_of_bars` is as in TimeUse::bars.
  /// `suspended` is as in Clock.
  Course update(const Status& status, const Evidence& evidence,
                const std::map<std::string, double>& seconds_of_bars, double suspended);

 private:
  bool has_stepped(const Status& status, const Snapshot& merged);
  Course with_open_stretch(double now, const JobRecord& job, bool ends_in_a_step) const;

  Course settled_;  // up to the last step
  double settled_at_ = 0;
  bool is_stepping_ = false;
  bool has_lockstep_steps_ = false;
  double hung_until_ = 0;
  double suspended_ = 0;
  /// What the ranks' own totals have that is in no part, since it fell into a hang or the start.
  TrainerTimes passed_over_;
  std::map<std::string, std::pair<Count, Count>> positions_;  // each bar's pass and its new items
};

}  // namespace rankbar::detail
