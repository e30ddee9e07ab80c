#include "control/stop_agreement.hpp"

#include <algorithm>

#include "control/stop_margin.hpp"
#include "os/format.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {

StopAgreement::StopAgreement(const Options& options, std::shared_ptr<const Clock> clock,
                             std::shared_ptr<Console> console, std::shared_ptr<Registry> registry)
    : rank_(options.rank),
      ranks_(options.ranks),
      // A rank reads the link whenever it wakes, which it does about twice a second.
      timing_{ranks_ == 1 ? 0 : 0.5 + ranks_ / 2000.0},
      margin_(options.margin),
      is_quiet_(options.is_quiet),
      clock_(std::move(clock)),
      console_(std::move(console)),
      registry_(std::move(registry)),
      flags_(registry_->stop_flags()),
      link_(options.link) {
  if (rank_ == 0) coordinator_.emplace(ranks_, timing_);
}

void StopAgreement::observe(const JobView& view, std::optional<double> time_limit) {
  const std::lock_guard lock(mutex_);
  job_ = job_in(view.merged);
  // SLURM moves the limit by a suspension, but takes a while to say so.
  const double suspended = clock_->suspended();
  if (time_limit_) *time_limit_ += suspended - suspended_;
  suspended_ = suspended;
  if (time_limit) time_limit_ = time_limit;
}

bool StopAgreement::stop_by_command() {
  const std::lock_guard lock(mutex_);
  is_commanded_ = true;
  return is_asked() || flags_.has_own_way;
}

bool StopAgreement::is_asked() const { return flags_.has_asked || job_.stop.counts.asking > 0; }

double StopAgreement::longest_step() const {
  return std::max({longest_gap_, flags_.longest_step.load(), *job_.stop.peaks.longest_step});
}

std::optional<double> StopAgreement::stop_time_locked() const {
  if (!time_limit_ || !is_asked()) return std::nullopt;
  return *time_limit_ - time_needed_to_stop(*time_limit_, margin_, longest_step(), timing_);
}

std::optional<double> StopAgreement::stop_time() {
  const std::lock_guard lock(mutex_);
  return stop_time_locked();
}

std::optional<std::string> StopAgreement::reason_to_stop(double now) const {
  if (is_commanded_) return "`rankbar stop` has asked for it";
  if (flags_.is_requested || job_.stop.peaks.requester) {
    return format_text("rank {} has called request_stop",
                       flags_.is_requested ? 0 : *job_.stop.peaks.requester);
  }
  if (now < stop_time_locked().value_or(never)) return std::nullopt;
  return "the time limit is in " + duration_text(std::max(0.0, *time_limit_ - now));
}

bool StopAgreement::makes_calls() const { return flags_.calls() > 0 && !registry_->closed(); }

Count StopAgreement::next_call() const {
  return in_call_ ? std::max(*in_call_, passed_ + 1) : flags_.calls() + 1;
}

void StopAgreement::hear(const Request& request) {
  if (request_ && request.id <= request_->id) return;
  request_ = request;
  flags_.has_heard = true;
  flags_.check_every_call();
  const bool is_commit = request.kind == RequestKind::stop_commit;
  promised_ = is_commit ? request.value : std::max(request.value, next_call());
  held_for_ = 0;
  if (promised_ == StopCoordinator::no_call || registry_->closed()) return;
  // Closing reads `answered` after it has set `closed`, so it misses no answer that is sent.
  flags_.answered = static_cast<Count>(request.id);
  if (registry_->closed()) return;
  if (coordinator_) return coordinator_->take_answer(request.id, 0, promised_);
  link_->send(Topic::stop, 0, encode(Answer{request.id, promised_}), Delivery::confirmed);
}

void StopAgreement::measure_step() {
  const Count calls = makes_calls() ? flags_.calls() : *job_.stop.peaks.calls;
  if (calls == counted_calls_) return;
  const double now = clock_->running_time();
  // The first step may compile, or load a checkpoint, and says nothing about the later ones.
  if (std::exchange(counted_calls_, calls) > 1)
    longest_gap_ = std::max(longest_gap_, now - counted_at_);
  counted_at_ = now;
}

void StopAgreement::coordinate(double now) {
  measure_step();
  const std::optional<std::string> reason = request_ ? std::nullopt : reason_to_stop(now);
  if (reason && !is_quiet_ && (is_asked() || flags_.has_own_way)) {
    console_->warn("stop", (flags_.has_own_way ? "the program is asked to save and end, since "
                                               : "should_stop will turn true, since ") +
                               *reason);
  }
  if (reason) flags_.check_every_call();
  for (const Link::Message& message :
       link_ ? link_->receive(Topic::stop) : std::vector<Link::Message>{}) {
    const Answer answer = decode_answer(message.bytes);
    coordinator_->take_answer(answer.request, message.from, answer.value);
  }
  // Rank 0's own promise may complete a proposal.
  for (int turn = 0; turn < 3; ++turn) {
    // A rank without a thread that has passed the call may wait in a collective, where it cannot
    // promise. So for it the call lies a little ahead.
    const Count lead = link_ && link_->has_peer_without_thread() ? 2 : 0;
    const Count next = lead + (makes_calls() ? next_call() : *job_.stop.peaks.calls + 1);
    coordinator_->update(now, reason.has_value(), next, makes_calls(), job_);
    const std::optional<Request>& request = coordinator_->request();
    if (!request || (request_ && request->id == request_->id)) continue;
    const std::string message = encode(Question{*request});
    for (int rank = 1; rank < ranks_; ++rank)
      link_->send(Topic::stop, rank, message, Delivery::confirmed);
    hear(*request);
  }
  if (coordinator_->failures() >= 6 && flags_.calls() > 0 && !is_quiet_) {
    console_->warn("no agreement",
                   "the ranks have not agreed on a step to stop at, since some do not answer; the "
                   "job goes on, and rankbar keeps trying");
  }
}

void StopAgreement::advance(double now) {
  if (coordinator_) return coordinate(now);
  for (const Link::Message& message : link_->receive(Topic::stop))
    hear(decode_question(message.bytes).request);
}

bool StopAgreement::is_agreeing() const {
  if (!request_ || request_->value == StopCoordinator::no_call) return false;
  if (request_->kind == RequestKind::stop_proposal) return true;
  return coordinator_ && !coordinator_->has_delivered(clock_->now(), job_);
}

double StopAgreement::serve() {
  const std::lock_guard lock(mutex_);
  const double now = clock_->now();
  advance(now);
  return coordinator_ && is_agreeing() ? now + 0.01 : never;
}

bool StopAgreement::must_wait(Count call) {
  const double now = clock_->running_time();
  held_for_ += now - std::exchange(checked_at_, now);
  // Another bar has told this rank to stop, so it gives rank 0 a moment to propose.
  if (!request_) return flags_.has_stopped && held_for_ < timing_.attempt_time();
  if (call < promised_) return false;
  if (request_->kind == RequestKind::stop_commit) return is_agreeing();
  if (held_for_ < request_->open_for + longest_commit_delay) return true;
  promised_ = StopCoordinator::no_call;
  if (rank_ <= 1 && !is_quiet_) {
    console_->warn("no answer", format_text("should_stop has waited {} for rank 0 in vain, so the "
                                            "job goes on until rank 0 proposes another step",
                                            duration_text(held_for_)));
  }
  return false;
}

StopAgreement::Verdict StopAgreement::check(Count call) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(in_call_, call)) checked_at_ = clock_->running_time();
  advance(clock_->now());
  if (must_wait(call)) return Verdict::wait;
  in_call_.reset();
  if (request_ && request_->kind == RequestKind::stop_commit && call >= promised_)
    return Verdict::stop;
  passed_ = std::max(passed_, call);
  return Verdict::go_on;
}

}  // namespace rankbar::detail
