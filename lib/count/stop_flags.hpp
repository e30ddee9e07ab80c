#pragma once

#include <atomic>
#include <cstdint>

#include "record/fields.hpp"

namespace rankbar::detail {

/// What should_stop() and request_stop() share with rankbar's thread. Nothing here takes a lock.
class StopFlags {
 public:
  struct Call {
    Count number = 0;         // among this rank's calls on lockstep bars, from 1; else 0
    bool needs_work = false;  // otherwise the answer is no
  };

  Call begin_call(bool on_lockstep_bar) noexcept {
    if (!on_lockstep_bar) return {0, word_.load(std::memory_order_relaxed) > calls_mask};
    const std::uint64_t word = word_.fetch_add(1);
    return {static_cast<Count>(word & calls_mask) + 1, word > calls_mask};
  }
  /// The calls on lockstep bars that have begun.
  Count calls() const noexcept { return static_cast<Count>(word_ & calls_mask); }

  /// Every call that `calls` does not yet count after this will need work.
  void check_every_call() noexcept { word_.fetch_or(checking_bit); }
  void request_poll() noexcept { word_.fetch_or(poll_bit); }
  void clear_poll_request() noexcept { word_.fetch_and(~poll_bit); }

  // Any thread may set or read these. None is ever cleared.
  std::atomic<bool> has_asked{false};     // the program has called should_stop
  std::atomic<bool> is_requested{false};  // it has called request_stop
  std::atomic<bool> has_heard{false};     // rank 0's proposal has arrived
  std::atomic<bool> has_stopped{false};   // should_stop has returned true
  std::atomic<bool> has_agreed{false};    // it has done so on a lockstep bar
  // These two are for a wrapped program that has its own way to save and end.
  std::atomic<bool> has_own_way{false};
  std::atomic<double> longest_step{0};  // seconds
  std::atomic<Count> answered{0};       // the number of the last proposal that this rank answered

 private:
  // The count and the flags share a word, so that a call costs one atomic operation.
  static constexpr std::uint64_t checking_bit = std::uint64_t{1} << 63;
  static constexpr std::uint64_t poll_bit = std::uint64_t{1} << 62;
  static constexpr std::uint64_t calls_mask = poll_bit - 1;
  std::atomic<std::uint64_t> word_{0};
};

}  // namespace rankbar::detail
