#include "logs/position_tracker.hpp"

#include <algorithm>
#include <utility>

namespace rankbar::cli {

void PositionTracker::start_pass(double position, int source) {
  if (progress_.moves > 0) ++progress_.pass;
  progress_.position = progress_.first = position;
  progress_.moves = 0;
  progress_.has_resumed = false;
  source_ = source;
  lower_ = {};
}

/// One step back is a step that is tried again. Several that rise from there show that the higher
/// position was a stray number, or that the program has gone back to a checkpoint.
bool PositionTracker::move_back_to(double position) {
  constexpr int convincing_length = 3;
  if (lower_.length > 0 && position == lower_.last) return false;
  if (lower_.length == 0 || position < lower_.last) lower_ = {position, position, 0};
  const double rise = position - std::exchange(lower_.last, position);
  if (++lower_.length < convincing_length) return false;
  progress_.last_rise = rise;
  progress_.has_resumed = std::min(progress_.first, lower_.first) > 1.5 * rise;
  progress_.first = std::min(progress_.first, lower_.first);
  progress_.position = position;
  progress_.moves += std::exchange(lower_, {}).length;
  return true;
}

bool PositionTracker::move_to(double position, int source) {
  if (position <= progress_.position && source != source_) return false;
  const bool starts_again = may_start_again_ && position <= progress_.first &&
                            progress_.moves > 1 && position < progress_.position;
  if (!progress_.position || starts_again) {
    start_pass(position, source);
    return true;
  }
  if (position < progress_.position) return move_back_to(position);
  // A time that is printed with few digits repeats itself when the steps become tiny.
  if (position == progress_.position && !progress_.is_time) return false;
  const double before = std::exchange(*progress_.position, position);
  if (position > before) progress_.last_rise = position - before;
  if (position > before && before == progress_.first)
    progress_.has_resumed = progress_.first > (progress_.is_time ? 3 : 1.5) * progress_.last_rise;
  ++progress_.moves;
  source_ = source;
  lower_.length = 0;
  return true;
}

}  // namespace rankbar::cli
