#include "exchange/stop_coordinator.hpp"

#include <algorithm>
#include <utility>

#include "record/numbers.hpp"

namespace rankbar::detail {

void StopCoordinator::measure_pace(double now, const Position& own) {
  const double time = now - measured_at_;
  const Count calls = own.next_call - measured_call_;
  // Time in which rank 0 waits for promises says nothing about the program's pace.
  if (!arrived_at_ && time < (calls >= 100 ? 0.05 : 1)) return;
  if (!arrived_at_) calls_per_second_ = real(calls) / time;
  measured_at_ = now;
  measured_call_ = own.next_call;
}

double StopCoordinator::lead_time() const {
  return timing_.latency * (1 << std::min(failures_, 4));
}

/// A polled rank that has passed the call before it hears of it may wait in one of the program's
/// collectives, where it cannot promise. So the call lies far enough ahead for all to hear first.
Count StopCoordinator::call_to_propose(const Position& own) const {
  if (!timing_.any_polled || ranks_ == 1 || (!own.makes_calls && own.next_call == 1))
    return own.next_call;
  return own.next_call + least_lead() + static_cast<Count>(calls_per_second_ * lead_time());
}

void StopCoordinator::publish(double now, RequestKind kind, Count call, double open_for) {
  request_ = Request{request_ ? request_->id + 1 : 1, kind, {}, call, open_for};
  published_at_ = now;
  answered_.clear();
  highest_promise_ = 0;
  arrived_at_.reset();
}

void StopCoordinator::propose(double now, Count call, const Position& own) {
  // Polled ranks promise, and a polled rank 0 hears that, only between their steps.
  const double on_the_way =
      timing_.any_polled ? (least_lead() + 1) * own.longest_step + 2 * lead_time() : 0;
  publish(now, RequestKind::stop_proposal, call, timing_.attempt_time() + on_the_way);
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

/// Each attempt holds the job up. So after the first few, the job gets to run in between.
void StopCoordinator::give_up_attempt(double now, const Position& own) {
  const bool pauses = ++failures_ > (timing_.any_polled ? 3 : 1);
  propose(now, pauses ? no_call : call_to_propose(own), own);
}

void StopCoordinator::update(double now, bool is_wanted, const Position& own,
                             const JobRecord& job) {
  measure_pace(now, own);
  // Attempts that failed before the program's first call say nothing about later ones.
  if (own.makes_calls && !std::exchange(made_calls_, true)) failures_ = 0;
  if (!request_ && is_wanted) propose(now, call_to_propose(own), own);
  if (!request_ || request_->kind == RequestKind::stop_commit) return;
  const Count call = request_->value;
  const double age = now - published_at_;
  const double wait = timing_.attempt_time();
  if (call == no_call) {
    const double pause = wait * (1 << std::min(failures_, 10)) / 4;
    if (age >= std::min(pause, std::max(60.0, 15 * wait))) propose(now, call_to_propose(own), own);
    return;
  }

  // A polled rank 0 decides only while it waits at the call, where it can also tell the others.
  if (timing_.any_polled && own.makes_calls && !arrived_at_) {
    if (!own.is_in_call || own.next_call < call) {
      const bool has_slowed = age > 2 * lead_time() + 1 && call_to_propose(own) < call;
      if (has_slowed) propose(now, call_to_propose(own), own);
      return;
    }
    if (age + wait > request_->open_for) propose(now, call, own);  // the promises are too old
    arrived_at_ = now;
  }
  if (now > std::min(published_at_ + request_->open_for, arrived_at_.value_or(now) + wait))
    return give_up_attempt(now, own);
  if (all_have_promised(job)) {
    publish(now, RequestKind::stop_commit,
            std::max(highest_promise_, *job.stop.peaks.calls_at_close + 1), 0);
  }
}

}  // namespace rankbar::detail
