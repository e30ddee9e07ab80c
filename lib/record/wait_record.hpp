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
    Count queueing = 0;  // ranks that only queue their collectives, as in TorchSample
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
    /// A time that some rank has now waited for, and after which torch will soon end the job.
    Least<double> overdue;
    RankSpan outside;  // the ranks that do not wait
    Most<Count> call;  // that a rank waits in. It has a meaning only in one rank's share.
  } live;

  /// Ranks that only compute may do so for any length of time.
  bool is_stalled() const { return counts.waiting > 0 && *live.quiet > shortened(*live.timeout); }

  /// A stall must be reported before torch ends the job.
  double shortened(double timeout) const {
    return std::min(timeout, live.overdue.get().value_or(timeout));
  }
};

}  // namespace rankbar::detail
