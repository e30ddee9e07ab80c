#pragma once

#include <cstdint>
#include <optional>

#include "rounds/stream/staging_buffer.hpp"

namespace rankbar::detail {

/// Decides which of the application's steps have an exchange. Ranks that disagreed would deadlock,
/// so it depends only on the step count and on the outcomes of votes. The local clock affects only
/// the period that this rank proposes.
///
/// Steps are grouped in windows. Each but the first opens with a vote, whose outcome applies from
/// the next window on. CUDA's launch queue is shorter than a window, so the outcome is in by then.
class StepSchedule {
 public:
  static constexpr std::uint64_t shortest_window = 1024;
  static constexpr std::uint64_t longest_period = 16384;

  /// `interval` is the time between exchanges to aim for.
  explicit StepSchedule(double interval) : interval_(interval) {}

  /// The vote whose outcome must be adopted before the next step.
  std::optional<StagingBuffer::Word> awaited_vote() const;
  void adopt(std::uint64_t period);

  /// Counts a step. Returns a proposal, which may be empty, only if the step has an exchange.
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
