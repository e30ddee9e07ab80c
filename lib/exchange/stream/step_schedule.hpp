#pragma once

#include <cstdint>
#include <optional>

#include "exchange/stream/staging_buffer.hpp"

namespace rankbar::detail {

/// Says which of the application's steps have an exchange. Ranks that differed on that would
/// deadlock, so it follows from the step count and the outcomes of votes alone; the clock goes only
/// into this rank's wish.
///
/// Steps are grouped in windows. Each but the first opens with a vote, whose outcome holds from the
/// next window on. CUDA's own queue is shorter than a window, so the outcome is there by then.
class StepSchedule {
 public:
  static constexpr std::uint64_t shortest_window = 1024;
  static constexpr std::uint64_t longest_period = 16384;

  /// `interval` is the time between exchanges to aim for.
  explicit StepSchedule(double interval) : interval_(interval) {}

  /// The vote whose outcome must be adopted before the next step.
  std::optional<StagingBuffer::Word> awaited_vote() const;
  void adopt(std::uint64_t period);

  /// Takes a step, and returns a ballot if it has an exchange.
  std::optional<PeriodProposal> step(double now);

 private:
  double interval_;
  std::uint64_t steps_ = 0;
  std::uint64_t period_ = 1;
  std::uint64_t window_start_ = 0;
  std::uint64_t window_end_ = shortest_window;
  double window_started_at_ = 0;
  double pace_ = 0;  // seconds a step
  StagingBuffer::Word votes_ = 0;
};

}  // namespace rankbar::detail
