#pragma once

#include <functional>
#include <memory>

#include "control/requests.hpp"
#include "measure/local_state.hpp"
#include "os/worker.hpp"
#include "stacks/thread_copy.hpp"

namespace rankbar::detail {

/// Answers the questions that are put to one rank: for its row, and for stacks.
class Responder {
 public:
  /// Takes this rank's stack or, given its pid, that of a frozen rank on this host. It may take
  /// seconds, and so runs on a worker.
  using TakeStack = std::function<RankStack(std::optional<pid_t> other, MayStop)>;

  Responder(std::shared_ptr<LocalState> local, int rank, TakeStack take_stack,
            Worker::Runs runs = Worker::Runs::only_on_a_thread)
      : local_(std::move(local)), rank_(rank), take_stack_(std::move(take_stack)), worker_(runs) {}

  /// Never waits. `reply` may be called later, on another thread, or not at all if a newer question
  /// has come.
  void answer(const Question& question, const std::function<void(const Answer&)>& reply);

 private:
  RankState own_row() const;

  const std::shared_ptr<LocalState> local_;
  const int rank_;
  const TakeStack take_stack_;
  Worker worker_;
};

}  // namespace rankbar::detail
