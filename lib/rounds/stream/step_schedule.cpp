#include "rounds/stream/step_schedule.hpp"

#include <algorithm>
#include <cmath>

namespace rankbar::detail {

std::optional<StagingBuffer::Word> StepSchedule::awaited_vote() const {
  return steps_ == window_end_ && votes_ > 0 ? std::optional(votes_) : std::nullopt;
}

void StepSchedule::adopt(std::uint64_t period) {
  period_ = std::clamp<std::uint64_t>(period, 1, longest_period);
}

std::optional<PeriodProposal> StepSchedule::step(double now) {
  const std::uint64_t step = steps_++;
  if (step == 0) window_started_at_ = now;
  if (step != window_end_) {
    return (step - window_start_) % period_ == 0 ? std::optional(PeriodProposal{}) : std::nullopt;
  }
  const double pace = (now - window_started_at_) / static_cast<double>(step - window_start_);
  // A proposed period stays in force for two windows, so a burst of fast steps must not set it.
  pace_ = std::max(pace, pace_ / 2);
  const double proposed_period =
      std::min(interval_ / std::max(pace_, 1e-9), double{longest_period});
  window_start_ = step;
  window_started_at_ = now;
  window_end_ = step + std::max(shortest_window, 4 * period_);
  return PeriodProposal{++votes_, static_cast<StagingBuffer::Word>(std::round(proposed_period))};
}

}  // namespace rankbar::detail
