#pragma once

// The one rule for how long an update stays fresh.

namespace rankbar::detail {

// Seconds for which a healthy channel may hold an update up.
inline constexpr double network_delay = 2;
inline constexpr double file_delay = 3;
inline constexpr double polling_delay = 10;  // a rank that sends only inside the program's calls

/// How long an update is fresh if its sender sends one every `period`. Two may be missed.
inline double freshness_timeout(double period, double delay = file_delay) {
  return 3 * period + delay;
}

}  // namespace rankbar::detail
