// Who holds up a job that stands still. The ranks are grouped by where they are, and the verdict is
// a pure function of those groups.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "alerts/finding.hpp"
#include "alerts/rank_row.hpp"
#include "record/rank_locations.hpp"

namespace rankbar::detail {

struct Verdict {
  std::vector<int> ranks;  // that hold it up; empty if the evidence does not show that
  /// Completes "no progress for 2m", as in ". Rank 17 (n042, pid 8812) is outside MPI; the other 63
  /// wait in MPI_Allreduce."
  std::string text;
  /// It rests on stacks alone. Those are one moment, and the ranks may still be communicating.
  bool needs_confirming = false;
};

/// `ranks` has every rank of the job, in order.
Verdict verdict_of(std::span<const RankState> ranks, const RankLocations& locations);

/// Completes the finding of a standstill.
void apply_verdict(const Verdict& verdict, Finding& finding);

}  // namespace rankbar::detail
