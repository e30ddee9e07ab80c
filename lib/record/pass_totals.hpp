#pragma once

// What merged parts say: a pass's count and total for each kind of work, and whether a job moves.

#include <algorithm>
#include <optional>

#include "rankbar/options.hpp"
#include "record/sample.hpp"
#include "record/snapshot.hpp"

namespace rankbar::detail {

/// Shards that are seen to be in step count once, unless they turn out to differ in length.
inline Work work_of(const PassRecord& pass) {
  const PassRecord::Peaks& peaks = pass.peaks;
  const bool are_alike =
      *peaks.total == *peaks.least_total && peaks.ran_out.get().value_or(max_count) >= *peaks.count;
  return peaks.is_in_step && are_alike ? Work::lockstep : static_cast<Work>(*peaks.work);
}

inline bool is_hidden(const BarRecord& bar) {
  return bar.shown && static_cast<Shown>(*bar.shown) != Shown::yes;
}

inline Count count_of(Work work, Count sum, Count least, Count pool_initial) {
  if (work == Work::lockstep) return least;
  return work == Work::queue ? saturating_add(sum, pool_initial) : sum;
}

inline Count least_count_of(const PassRecord& pass) {
  return std::min(pass.live.count.get().value_or(max_count),
                  pass.peaks.least_finished.get().value_or(max_count));
}

inline Count count_of(const PassRecord& pass) {
  return count_of(work_of(pass), pass.counts.count, least_count_of(pass), *pass.peaks.initial);
}

/// The total, if it needs no estimate. A finished shard that gave no total contributes its count.
inline std::optional<Count> given_total_of(const PassRecord& pass) {
  if (work_of(pass) != Work::shard) return pass.peaks.total.get();
  if (pass.counts.unsized > 0 || pass.counts.with_total == 0) return std::nullopt;
  return saturating_add(pass.counts.total, pass.counts.found);
}

inline bool has_lockstep_bar(const Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.of<BarRecord>(), [](const auto& bar) {
    return is_running(bar.second.value) && work_of(bar.second.value.latest) == Work::lockstep;
  });
}

inline double stall_timeout_of(const JobRecord& job) {
  return job.waits.shortened(*job.live.timeout);
}

/// Whether a job has gone without any progress for longer than its own pace explains.
inline bool at_standstill(const JobRecord& job) {
  return job.counts.running > 0 && *job.live.quiet > stall_timeout_of(job);
}

/// A program that does not count for itself, as under `rankbar run`, may be working all the same.
/// This is the time since its ranks last communicated or, if none of them waits in MPI, did
/// anything else.
inline double since_sign_of_life(const JobRecord& job) {
  double since = *job.live.quiet;
  if (job.program.counts.ranks == 0 && job.counts.observed < job.counts.running) return since;
  if (job.waits.counts.ranks > 0) since = std::min(since, *job.waits.live.quiet);
  if (job.waits.counts.waiting == 0)
    since = std::min(since, job.program.live.idle.get().value_or(since));
  return since;
}

/// Whether a job that is at a standstill shows other signs of life, and so is not stalled.
inline bool is_only_quiet(const JobRecord& job) {
  return at_standstill(job) && since_sign_of_life(job) <= stall_timeout_of(job);
}

/// For how long its bars or, while none runs, its communication has stood still. Zero until that is
/// longer than its pace explains.
inline double standstill_in(const JobRecord& job) {
  if (at_standstill(job)) return is_only_quiet(job) ? 0 : since_sign_of_life(job);
  return job.counts.running == 0 && job.waits.is_stalled() ? *job.waits.live.quiet : 0;
}

/// A standstill that is shorter than this is not worth a word.
inline constexpr double shortest_standstill = 10;

/// Whether a job, or one rank, has stood still for too long to still have a rate.
inline bool rate_is_outdated(const JobRecord& job) {
  return *job.live.quiet >= std::max(shortest_standstill, 3 * *job.live.usual_gap);
}

}  // namespace rankbar::detail
