#pragma once

#include <algorithm>

namespace rankbar::detail {

/// How long a writer that promised to write within `period` may be quiet before it counts as gone.
inline double freshness_timeout(double period) { return 3 * period + 3; }

/// When a reader could hear the other ranks. Their silence at other times proves nothing.
struct Listening {
  double since = 0;
  double until = 0;
  /// The reader cannot write to the channel itself, so the others may not be able to either.
  bool channel_is_broken = false;
};

/// A rank's last sign of life through a mailbox.
struct Heartbeat {
  double time = 0;
  double period = 0;  // within which it promised the next
  bool cannot_write = false;

  bool has_lapsed(const Listening& listening) const {
    return listening.until - std::max(time, listening.since) > freshness_timeout(period);
  }
  /// Whether the rank is to be blamed for that.
  bool is_silent(const Listening& listening) const {
    return has_lapsed(listening) && !cannot_write && !listening.channel_is_broken;
  }
};

}  // namespace rankbar::detail
