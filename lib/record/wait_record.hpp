#pragma once

#include "record/fields.hpp"

namespace rankbar::detail {

/// The part of a JobRecord that says how the ranks wait for each other, in MPI or in torch's
/// collectives. Calls are numbered as in preload/calls.hpp.
struct WaitRecord {
  struct Counts {
    Count ranks = 0;    // that are measured, and have not closed
    Count waiting = 0;  // of those, the ones inside a call or polling
    Count using_torch = 0;
  } counts;

  /// Of each rank's share of time spent waiting, which leaves out pauses such as checkpoints.
  struct Reals {
    double share = 0;
    double share_squares = 0;
  } reals;

  struct Live {
    RankedLeast least_share;
    Least<double> samples;      // behind a rank's share
    Most<double> recent_share;  // pauses included
    Least<double> quiet;        // time since any rank completed a communication
    Most<double> timeout;       // the stall timeout for `quiet`
    RankSpan outside;           // the ranks that do not wait
    Most<Count> call;           // that a rank waits in. It has a meaning only in one rank's share.
  } live;

  /// Ranks that only compute may do so for any length of time.
  bool is_stalled() const { return counts.waiting > 0 && *live.quiet > *live.timeout; }
};

}  // namespace rankbar::detail
