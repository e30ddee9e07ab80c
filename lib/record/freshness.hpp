#pragma once

// The one rule for how long an update stays fresh, and for when its sender may be called silent.

#include <algorithm>

namespace rankbar::detail {

// Seconds for which a healthy channel may hold an update up.
inline constexpr double network_delay = 2;
inline constexpr double store_delay = 3;     // a file system, or torch's store
inline constexpr double polling_delay = 10;  // a rank that sends only inside the program's calls

/// How long an update is fresh if its sender sends one every `period`. Two may be missed.
inline double freshness_timeout(double period, double delay = store_delay) {
  return 3 * period + delay;
}

/// The time in which a reader could hear the other ranks. Silence outside it proves nothing.
struct Listening {
  double since = 0;
  double until = 0;
  /// The reader cannot write to the channel itself, so the others may not be able to either.
  bool channel_is_broken = false;
};

/// A rank's last sign of life.
struct Heartbeat {
  double time = 0;
  double period = 0;
  bool cannot_write = false;
  double delay = store_delay;

  /// A host's period is long in a large job, so a rank gets only that, half as much again for the
  /// time between reads, and 7 s for its own update, a change of speaker and the store.
  void comes_through_a_host() { delay = 7 - 1.5 * period; }

  bool has_expired(const Listening& listening) const {
    return listening.until - std::max(time, listening.since) > freshness_timeout(period, delay);
  }
  /// Whether it has expired by the fault of the rank, and not of the channel.
  bool is_silent(const Listening& listening) const {
    return has_expired(listening) && !cannot_write && !listening.channel_is_broken;
  }
};

}  // namespace rankbar::detail
