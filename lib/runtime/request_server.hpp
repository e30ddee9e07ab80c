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
  RequestServer(const Setup& setup, std::shared_ptr<LocalState> local,
                std::function<RankStack()> take_stack,
                Worker::Runs runs = Worker::Runs::only_on_a_thread);

  /// Does what is due. `coverage` is this rank's.
  void serve(double now, const Coverage& coverage);

  // On rank 0.
  void want_stacks(double now, const std::vector<int>& named);
  /// Null if none have been asked for.
  std::shared_ptr<const CollectedStacks> latest_stacks() const;

 private:
  struct Shared;

  void serve_as_rank_0(double now);

  std::shared_ptr<Shared> shared_;
  const bool publishes_;
  const double period_;
  double next_check_;
  double checked_at_ = 0;
  std::optional<std::uint64_t> last_message_;
  Worker worker_;
  Worker message_worker_;  // a file server that hangs must not keep a rank from answering over MPI
};

}  // namespace rankbar::detail
