#pragma once

// How often a job uses its store. The rates are those of the whole job.

#include <algorithm>

namespace rankbar::detail {

/// From this size on, a job's ranks write through their hosts, and its reader opens only what has
/// changed.
inline constexpr int large_job = 32;

inline constexpr double rank_writes_per_second = 50;
inline constexpr double host_writes_per_second = 145;
/// However many ranks a host has, rank 0 takes in no more of their snapshots than this.
inline constexpr double snapshots_read_per_second = 8 * host_writes_per_second;
/// Each rank of a job that writes through its hosts uses the store once, to find its run.
inline constexpr double joins_per_second = 400;

/// A job writes less often as it gets older.
inline double period_at_age(double interval, double elapsed, double longest = 5) {
  return std::max(3 * interval, std::min(elapsed / 120, longest));
}

/// Time between the snapshots of a rank that writes for itself.
inline double snapshot_period(int ranks, double interval, double elapsed, double longest = 5) {
  return std::max(period_at_age(interval, elapsed, longest), ranks / rank_writes_per_second);
}

/// The least time between the writes of a host that has `members` of the job's ranks.
inline double host_period(int ranks, int members) {
  return ranks / std::min(members * host_writes_per_second, snapshots_read_per_second);
}

/// The least time between two of rank 0's reads, after each of which it merges all ranks.
inline double merge_period(int ranks) { return ranks / (2 * snapshots_read_per_second); }

}  // namespace rankbar::detail
