#pragma once

// Rank 0's part in an agreed stop. docs/contributing.md describes the protocol.

#include <optional>
#include <set>

#include "control/requests.hpp"
#include "record/parts.hpp"

namespace rankbar::detail {

/// The times that all ranks of a job work with, in seconds.
struct StopTiming {
  /// For a proposal to reach every rank, and the promises to come back.
  double latency = 0;

  /// How long rank 0 waits for the promises.
  double attempt_time() const { return 1 + 2 * latency; }
};

/// Seconds for which a rank keeps its promise after the proposal can no longer be committed. The
/// commit has that long to arrive.
inline constexpr double longest_commit_delay = 90;

/// Decides what to propose and when to commit. It does no I/O, and has no lock.
class StopCoordinator {
 public:
  /// A proposal with this call asks for no promise.
  static constexpr Count no_call = max_count;

  StopCoordinator(int ranks, StopTiming timing) : ranks_(ranks), timing_(timing) {}

  /// Call it often, also before a stop is wanted. `next_call` is the first that rank 0 has not
  /// passed or, if it makes none, that no rank is known to have. `job` is the latest merge of all
  /// ranks.
  void update(double now, bool is_wanted, Count next_call, bool makes_calls, const JobRecord& job);
  /// Takes a rank's promise not to pass `call`, or its receipt for the commit.
  void take_answer(std::uint64_t request, int rank, Count call);

  /// What the ranks are to be told. A later request has a higher id.
  const std::optional<Request>& request() const { return request_; }
  /// Whether all ranks have the commit, or have had their time to get it.
  bool has_delivered(double now, const JobRecord& job) const;
  int failures() const { return failures_; }

 private:
  void publish(double now, RequestKind kind, Count call);
  bool all_have_promised(const JobRecord& job) const;

  const int ranks_;
  const StopTiming timing_;
  std::optional<Request> request_;
  double published_at_ = 0;
  std::set<int> answered_;
  Count highest_promise_ = 0;
  bool made_calls_ = false;
  int failures_ = 0;
};

}  // namespace rankbar::detail
