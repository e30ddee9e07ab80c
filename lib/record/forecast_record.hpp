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

/// What tells a rank how much it has still to do.
enum class Basis : std::uint32_t {
  none,
  items,   // its total, or its previous pass
  source,  // a source that it covers about as often as it counts, such as bytes
  pieces,  // a source that it covers many items at a time, such as shards
};

/// The estimator's part of a pass: what ranks pool, and what each concludes about its own end.
/// Only running ranks fill it in. Times count from the moment of the sample. A cost is the time
/// that a unit of progress takes, and variances are those of logarithms, so they have no unit.
struct ForecastRecord {
  /// Written by `project`; in a queue, by `Pace::measure`.
  struct Counts {
    Count sized = 0;  // ranks with no total that have estimated their length
    Count timed = 0;  // ranks that can say when they will end
  } counts;

  /// Written by `Pace::measure`, but for the `length` of a shard or lockstep pass.
  struct Reals {
    Moments item_cost;        // its logarithm
    Moments source_cost;      // the same. A rank that offers both means this one in what follows.
    double noise = 0;         // variance of the cost that more data will average away
    double run_variance = 0;  // variance of the cost that it will not; negative by chance
    double trend = 0;         // rise of the log cost so far that a rank could not tell from chance
    double pausing = 0;       // ranks that have a `likely_pauses` or a `risk`
    Moments yield;            // logarithm of the items in a unit of source
    double yield_noise = 0;
    /// In a queue, items a second. Elsewhere, `noise` and `run_variance` together of the item
    /// cost that is offered beside a source cost. There is no room for both.
    double speed_or_item_scatter = 0;
    double length = 0;  // estimated items, of the `sized` ranks
    double paced() const { return std::max(item_cost.ranks, source_cost.ranks); }
    bool mostly_by_source() const { return 2 * source_cost.ranks > item_cost.ranks; }
  } reals;

  /// Written by `Pace::measure`, for `project`. They merge by their bits, to little purpose but
  /// for `piece`, so `delay` may be negative.
  struct Own {
    Basis basis = Basis::none;
    float left = 0;           // items, or source where that is the basis
    float steps = 0;          // increments that the cost was measured on
    float delay = 0;          // pauses to come, less the time spent on work that is not counted yet
    float likely_pauses = 0;  // pauses that are likely to come, but not sure
    float risk = 0;           // pauses that are not likely to
    float piece = 0;          // source in a piece
    float in_flight = 0;      // items counted since the last piece was covered
  } own;

  /// Written by `project`.
  struct Peaks {
    RankedMost last;  // time left of the rank that ends last
    RankedMost slow;  // the same among ranks that are clearly slow; the note says by what factor
  } peaks;

  /// Time left in equally likely futures. The maximum over ranks, future by future, is the job's.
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

static_assert(sizeof(ForecastRecord) == 256, "no padding, and several bars must fit in a Record");

}  // namespace rankbar::detail
