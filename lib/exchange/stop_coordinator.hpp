#pragma once

// Rank 0's part in an agreed stop. docs/architecture.md describes the protocol.

#include <optional>
#include <set>

#include "exchange/requests.hpp"
#include "record/parts.hpp"

namespace rankbar::detail {

/// The times that all ranks of a job work with, in seconds.
struct StopTiming {
  /// For a proposal to reach every rank, and the promises to come back.
  double latency = 0;
  /// Some rank hears and answers only inside the program's calls.
  bool any_polled = false;

  /// How long rank 0 waits for the promises.
  double attempt_time() const { return 1 + 2 * latency; }
};

/// Seconds for which a rank keeps its promise after the proposal can no longer be committed. The
/// commit has that long to arrive.
inline constexpr double longest_commit_delay = 30;

/// Decides what to propose and when to commit. It does no I/O, and has no lock.
class StopCoordinator {
 public:
  /// A proposal with this call asks for no promise.
  static constexpr Count no_call = max_count;

  /// Where rank 0 itself is. If it makes no calls, where the furthest rank was last heard to be.
  struct Position {
    Count next_call = 1;      // the first that it has not passed
    bool is_in_call = false;  // it is inside that call
    bool makes_calls = false;
    double longest_step = 0;
  };

  StopCoordinator(int ranks, StopTiming timing) : ranks_(ranks), timing_(timing) {}

  /// Call it often, also before a stop is wanted. `job` is the latest merge of all ranks.
  void update(double now, bool is_wanted, const Position& own, const JobRecord& job);
  /// Takes a rank's promise not to pass `call`, or its receipt for the commit.
  void take_answer(std::uint64_t request, int rank, Count call);

  /// What the ranks are to be told. A later request has a higher id.
  const std::optional<Request>& request() const { return request_; }
  /// Whether all ranks have the commit, or have had their time to get it.
  bool has_delivered(double now, const JobRecord& job) const;
  int failures() const { return failures_; }

 private:
  void measure_pace(double now, const Position& own);
  int least_lead() const { return failures_ < 2 ? 1 : 2; }  // in calls
  double lead_time() const;
  Count call_to_propose(const Position& own) const;
  void publish(double now, RequestKind kind, Count call, double open_for);
  void propose(double now, Count call, const Position& own);
  bool all_have_promised(const JobRecord& job) const;
  void give_up_attempt(double now, const Position& own);

  const int ranks_;
  const StopTiming timing_;
  std::optional<Request> request_;
  double published_at_ = 0;
  std::set<int> answered_;
  Count highest_promise_ = 0;
  std::optional<double> arrived_at_;  // when rank 0 reached the proposed call
  bool made_calls_ = false;
  int failures_ = 0;

  double calls_per_second_ = 0;
  double measured_at_ = 0;
  Count measured_call_ = 1;
};

}  // namespace rankbar::detail
