#pragma once

#include <functional>
#include <memory>

#include "inspect/rank_stack.hpp"
#include "runtime/answer_collector.hpp"
#include "runtime/setup.hpp"
#include "system/worker.hpp"

namespace rankbar::detail {

/// Answers requests, which come from the `rankbar` command or from an alert. Rank 0 passes each on
/// to the other ranks. A rank that cannot be reached that way looks for requests itself. One thread
/// calls it at a time, and no call waits.
class RequestServer {
 public:
  /// What answering needs from the rest of the rank. Both run on a worker.
  struct Actions {
    std::function<RankStack(MayStop)> take_stack;
    /// Returns whether the program has called should_stop.
    std::function<bool()> stop = [] { return false; };
  };

  RequestServer(const Setup& setup, std::shared_ptr<LocalState> local, Actions actions,
                Worker::Runs runs = Worker::Runs::only_on_a_thread);

  /// Does what is due. `coverage` is this rank's.
  void serve(double now, const Coverage& coverage);

  /// The Unix time at which this rank has been told to exit.
  std::optional<double> abort_time() const;

  // On rank 0, or on rank 1 while rank 0 is silent.
  void want_stacks(double now, const std::vector<int>& named, MayStop may_stop = MayStop::no);
  /// Tells all ranks to exit at that Unix time.
  void abort_at(double now, double time);
  /// How many ranks have not confirmed that.
  std::int64_t unaware_of_abort() const;
  /// Null if none have been asked for.
  std::shared_ptr<const CollectedStacks> latest_stacks() const;

 private:
  struct Shared;

  void collect(double now);

  std::shared_ptr<Shared> shared_;
  const double period_;
  double next_check_;
  double checked_at_ = 0;
  std::optional<std::uint64_t> last_message_;
  Worker worker_;
  Worker message_worker_;  // a file server that hangs must not keep a rank from answering over MPI
};

}  // namespace rankbar::detail
