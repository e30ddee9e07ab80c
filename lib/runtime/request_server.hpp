#pragma once

#include <memory>

#include "runtime/setup.hpp"
#include "system/worker.hpp"

namespace rankbar::detail {

/// Answers the requests of the `rankbar` command. Rank 0 passes each on to the other ranks, and
/// their answers back. A rank that cannot be reached that way looks for requests itself.
class RequestServer {
 public:
  RequestServer(const Setup& setup, std::shared_ptr<LocalState> local,
                Worker::Runs runs = Worker::Runs::only_on_a_thread);

  /// Does what is due, and never waits. One thread calls it at a time. `coverage` is this rank's.
  void serve(double now, const Coverage& coverage);

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  const double period_;
  double next_check_;
  double checked_at_ = 0;
  Worker worker_;
};

}  // namespace rankbar::detail
