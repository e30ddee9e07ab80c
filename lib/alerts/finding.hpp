#pragma once

// What one view of the job gives reason to say. A false accusation is worse than none, so each rule
// names a rank only on evidence that an innocent one would not produce.

#include <optional>
#include <string>
#include <vector>

#include "record/rank_locations.hpp"
#include "record/snapshot.hpp"

namespace rankbar::detail {

struct Finding {
  std::string kind;
  Key subject = 0;  // with `kind`, tells one alert from another
  std::vector<int> ranks;
  std::string text;
  double hold = 1;    // seconds it must last before it is raised
  double linger = 1;  // seconds it must be gone before it clears
};

struct Evidence {
  const Snapshot& merged;
  const Labels& labels;
  const RankLocations& locations;
  int ranks = 0;
  std::optional<double> stall_after = std::nullopt;

  /// In quotes, and safe to print.
  std::string name_of(Key key) const;
  /// Whether a phase's name says that a rank in it is waiting for others.
  bool is_waiting_phase(Key key) const;
};

/// `overrun` and `ran_out`. They rest on counts, which stay true as they age.
std::vector<Finding> find_miscounts(const Evidence& evidence);

/// `stalled`, for the bars that count on while their source stands still.
std::vector<Finding> find_stuck_sources(const Evidence& evidence);

// These two need a fresh view of every rank.
std::optional<Finding> find_stall(const Evidence& evidence);
std::vector<Finding> find_slow_ranks(const Evidence& evidence);

Finding silence_of(const std::vector<int>& ranks, double seconds, const Evidence& evidence);
/// `why` says what keeps rank 0 from hearing the other ranks.
Finding unheard_stall(double seconds, std::string_view why);

/// Whether a job has gone without any progress for longer than its own pace explains.
inline bool at_standstill(const JobRecord& job) {
  return job.counts.running > 0 && *job.live.quiet > *job.live.timeout;
}

}  // namespace rankbar::detail
