#pragma once

#include <algorithm>

#include "alerts/finding.hpp"
#include "rankbar/status.hpp"

namespace rankbar::detail {

/// One way of showing Status. Each has a thread of its own, so it may block. It is handed every
/// Status that it can keep up with, and always the last.
class Output {
 public:
  virtual ~Output() = default;
  /// Throws std::runtime_error, with a message for the user, when it cannot write.
  virtual void show(const Status& status) = 0;
  /// Gets the last Status instead, of a Job whose place another takes. The job itself goes on.
  virtual void hand_over(const Status& /*status*/) {}
};

inline bool has_ended(State state) {
  return state == State::done || state == State::failed || state == State::stopped;
}
/// No Status follows this one.
inline bool is_last(const Status& status) {
  return has_ended(status.state) || status.state == State::stale;
}

/// How many of a running job's done bars are too old to be written to its files again and again.
inline int surplus_of_done_bars(const Status& status) {
  constexpr int most = 100;
  const auto done = std::ranges::count(status.bars, State::done, &BarStatus::state);
  return is_last(status) ? 0 : std::max(0, static_cast<int>(done) - most);
}

/// For an alert that `status` no longer has: whether its cause has gone, and not just the job. A
/// job that is done has got over a stall, but its slow rank may have been slow to the end.
inline bool has_cleared(const Alert& alert, const Status& status) {
  return !is_last(status) ||
         (status.state == State::done && alert.kind != name_of(AlertKind::slow));
}

}  // namespace rankbar::detail
