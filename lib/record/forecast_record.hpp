#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "record/fields.hpp"

namespace rankbar::detail {

/// Sums over the ranks that know some figure, which give its mean and its variance.
struct Moments {
  double ranks = 0;
  double sum = 0;
  double squares = 0;

  static Moments of(double value) { return {1, value, value * value}; }
};

/// What a rank's estimate of its remaining work is based on.
enum class Basis : std::uint32_t {
  none,
  items,     // its total, or its previous pass
  source,    // a source that it covers about as often as it counts, such as bytes
  pieces,    // a source that it covers many items at a time, such as shards
  residual,  // its way to a target; the futures are then the rank's own, and nothing is pooled
};

/// The ETA fields of a pass: the statistics that ranks pool, and each rank's estimate of its end.
/// Only running ranks fill it in. Times count from the moment of the sample. A cost is the time
/// that a unit of progress takes, and variances are those of logarithms, so they have no unit.
struct ForecastRecord {
  /// Written by `project`; in a queue, by `Pace::measure`.
  struct Counts {
    Count sized = 0;  // ranks with no total that have estimated their length
    Count timed = 0;  // ranks that have estimated their time left
  } counts;

  /// Written by `Pace::measure`, except for the `length` of a shard or lockstep pass.
  struct Reals {
    Moments item_cost;        // of the log cost of an item
    Moments source_cost;      // likewise for source; if set, the next three fields describe it
    double noise = 0;         // variance of the cost that more data will average away
    double run_variance = 0;  // variance of the cost due to runs; may be negative by chance
    double trend = 0;         // rise of the log cost that one rank cannot tell from noise
    double pausing = 0;       // ranks that have a `likely_pauses` or a `risk`
    Moments yield;            // logarithm of the items in a unit of source
    double yield_noise = 0;
    double queue_speed = 0;  // items per second
    /// `noise` + `run_variance` of the item cost, on a rank that also has a source cost.
    double item_scatter = 0;
    double length = 0;  // estimated items, of the `sized` ranks
    double ranks_with_cost() const { return std::max(item_cost.ranks, source_cost.ranks); }
    bool mostly_by_source() const { return 2 * source_cost.ranks > item_cost.ranks; }
  } reals;

  /// Written by `Pace::measure`, for `project`. They merge by their bit patterns, but only the
  /// merged `piece` is used, so `delay` may be negative.
  struct Own {
    Basis basis = Basis::none;
    float left = 0;           // items, or source where that is the basis
    float steps = 0;          // increments that the cost was measured on
    float delay = 0;          // future pauses, minus time spent on work not yet counted
    float likely_pauses = 0;  // time in pauses that are likely, but not certain
    float risk = 0;           // time in pauses that are unlikely
    float piece = 0;          // source in a piece
    float in_flight = 0;      // items counted since the last piece was covered
  } own;

  /// Written by `project`.
  struct Peaks {
    RankedMost last;  // time left of the rank that ends last
    RankedMost slow;  // the same among ranks that are clearly slow; the note says by what factor
  } peaks;

  /// Equally likely samples of the time left. Their elementwise maximum over ranks is the job's.
  using Futures = std::array<float, 16>;
  Futures futures{};

  template <class Op>
  void combine_with(const ForecastRecord& other, Op& op) {
    op.counts(counts, other.counts);
    op.reals(reals, other.reals);
    op.float_peaks(own, other.own);
    op.peaks(peaks, other.peaks);
    op.float_peaks(futures, other.futures);
  }
};

static_assert(sizeof(ForecastRecord) == 264, "no padding, and several bars must fit in a Record");

}  // namespace rankbar::detail
