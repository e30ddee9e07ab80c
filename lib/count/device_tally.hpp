#pragma once

#include <atomic>
#include <cstdint>
#include <map>

#include "record/fields.hpp"

namespace rankbar::detail {

/// Host memory that one GPU adds to and the sampling thread reads. A GPU's additions are not atomic
/// for the host or another GPU, so nothing else writes it, even to clear it.
struct alignas(64) DeviceWords {
  std::atomic<std::uint64_t> direct{0};
  std::atomic<std::uint64_t> replayed{0};  // by graphs, whose launches the host does not see
};

/// What GPUs count for one bar name, over all its passes, since a graph outlives the pass that it
/// was captured in. Guarded by the registry's mutex. Sums wrap; only their differences matter.
struct DeviceTally {
  void begin_pass();
  /// Updates `moved_at` to `now` if the count has changed, or if `anyway`.
  void observe(double now, bool anyway = false);

  /// For this pass: what the GPUs have counted so far, and the same including all queued additions.
  Count reached() const;
  Count reached_or_queued() const;
  /// Whether the GPUs may still add to the count.
  bool in_flight(double now) const;

  std::map<int, DeviceWords*> words;  // by device; they last as long as the process
  std::uint64_t queued = 0;           // sum of the additions queued for `direct`
  std::uint64_t not_launched = 0;     // the part of `queued` that failed to launch
  bool captured = false;
  double moved_at = 0;

 private:
  std::uint64_t replayed() const;

  std::uint64_t queued_before_ = 0;
  std::uint64_t replayed_before_ = 0;
  Count seen_ = 0;
  double gap_ = 0;  // between the last two moves
};

}  // namespace rankbar::detail
