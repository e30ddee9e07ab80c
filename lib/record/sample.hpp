#pragma once

// A reading of one rank's counters, which is the input of the meters. Times are seconds since the
// rank joined.

#include <optional>
#include <utility>
#include <vector>

#include "rankbar/options.hpp"
#include "record/fields.hpp"
#include "record/label.hpp"

namespace rankbar::detail {

struct MetricSample {
  Key key = 0;
  bool is_counter = true;
  Count count = 0;
  std::optional<double> gauge = std::nullopt;
};

struct PassSample {
  Count pass = 1;
  Work work = Work::shard;
  Key unit = 0;
  std::optional<Count> total = std::nullopt;
  std::optional<double> source = std::nullopt;
  Count initial = 0;
  Count added = 0;  // without `initial`
  double covered = 0;
  double opened_at = 0;
  std::optional<double> ended_at = std::nullopt;
  bool failed = false;
  std::vector<MetricSample> metrics = {};
  /// Calls of `cover_to`, whether or not they moved the position.
  std::uint64_t positions_given = 0;
  /// The count and the total are rounded, and `covered` and `source` are their exact values.
  bool fractional = false;

  /// This rank's count. A queue's `initial` is the whole job's, and is added after the merge.
  Count count() const { return work == Work::queue ? added : saturating_add(initial, added); }
};

struct BarSample {
  Key key = 0;
  double first_opened = 0;
  PassSample latest;
  /// The pass that this rank ran before, however short it was.
  std::optional<PassSample> previous = std::nullopt;
};

struct RankSample {
  double time = 0;
  /// The running bars, and those that ended since the last sample.
  std::vector<BarSample> bars = {};
  /// Every phase entered so far, in order; empty until the rank uses phases.
  std::vector<Key> phases = {};
  std::size_t phase = 0;  // index of the current phase
  bool closed = false;
  bool failed = false;
  /// Names that no earlier sample had.
  std::vector<std::pair<Key, Label>> labels = {};
  /// False for a sample taken for a round, whose timing may depend on the application's calls.
  bool at_random = true;
  /// Seconds since the last sample in which the process did not run, as under SIGSTOP.
  double suspended = 0;
  /// The rank has ended its passes, and its exit will decide whether it closes or fails.
  bool deferred = false;
};

}  // namespace rankbar::detail
