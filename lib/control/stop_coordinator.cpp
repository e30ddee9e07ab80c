#include "control/stop_coordinator.hpp"

#include <algorithm>
#include <utility>

namespace rankbar::detail {

void StopCoordinator::publish(double now, RequestKind kind, Count call) {
  request_ = Request{request_ ? request_->id + 1 : 1, kind, call, timing_.attempt_time()};
  published_at_ = now;
  answered_.clear();
  highest_promise_ = 0;
}

void StopCoordinator::take_answer(std::uint64_t request, int rank, Count call) {
  if (!request_ || request != request_->id) return;
  answered_.insert(rank);
  highest_promise_ = std::max(highest_promise_, call);
}

bool StopCoordinator::all_have_promised(const JobRecord& job) const {
  // A rank that has promised and then closed must not count twice.
  const bool closed_ranks_count =
      *job.stop.peaks.answered_at_close < static_cast<Count>(request_->id);
  return std::ssize(answered_) + (closed_ranks_count ? job.counts.closed : 0) >= ranks_;
}

bool StopCoordinator::has_delivered(double now, const JobRecord& job) const {
  return std::ssize(answered_) + job.counts.closed >= ranks_ ||
         now - published_at_ > timing_.attempt_time();
}

void StopCoordinator::update(double now, bool is_wanted, Count next_call, bool makes_calls,
                             const JobRecord& job) {
  using enum RequestKind;
  // Attempts that failed before the program's first call say nothing about later ones.
  if (makes_calls && !std::exchange(made_calls_, true)) failures_ = 0;
  if (!request_ && is_wanted) publish(now, stop_proposal, next_call);
  if (!request_ || request_->kind == stop_commit) return;

  const double age = now - published_at_;
  const double wait = timing_.attempt_time();
  if (request_->value == no_call) {
    const double pause = wait * (1 << std::min(failures_, 10)) / 4;
    if (age >= std::min(pause, std::max(60.0, 15 * wait))) publish(now, stop_proposal, next_call);
  } else if (age > wait) {
    // Each attempt holds the job up. So after the second, the job gets to run in between.
    publish(now, stop_proposal, ++failures_ > 1 ? no_call : next_call);
  } else if (all_have_promised(job)) {
    publish(now, stop_commit, std::max(highest_promise_, *job.stop.peaks.calls_at_close + 1));
  }
}

}  // namespace rankbar::detail
