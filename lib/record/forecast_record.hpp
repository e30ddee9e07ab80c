#pragma once

#include <array>

#include "record/fields.hpp"

namespace rankbar::detail {

/// The estimator's part of a pass: what ranks pool, and what each concludes about its own end.
/// Only running ranks fill it in. Times count from the moment of the sample.
struct ForecastRecord {
  struct Counts {
    Count paced = 0;  // ranks that have measured a speed
    Count sized = 0;  // ranks with no total that have estimated their length
    Count timed = 0;  // ranks that can say when they will end
  } counts;

  struct Reals {
    double speed = 0;   // progress a second: items, or source where that is all that is known
    double noise = 0;   // variance of `speed`
    double left = 0;    // progress still to make
    double length = 0;  // estimated items, of the `sized` ranks
  } reals;

  struct Peaks {
    RankedMost last;  // time left of the rank that ends last
    RankedMost slow;  // the same among ranks that are clearly slow; the note says by what factor
  } peaks;

  /// Time left in equally likely futures. The maximum over ranks, future by future, is the job's.
  std::array<float, 16> futures{};

  template <class Op>
  void combine_with(const ForecastRecord& other, Op op) {
    op.counts(counts, other.counts);
    op.reals(reals, other.reals);
    op.peaks(peaks, other.peaks);
    op.float_peaks(futures, other.futures);
  }
};

}  // namespace rankbar::detail
