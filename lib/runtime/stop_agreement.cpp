#include "runtime/stop_agreement.hpp"

#include <algorithm>

#include "record/bytes.hpp"
#include "runtime/stop_margin.hpp"
#include "system/format.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

StopTiming timing_of(const Setup& setup) {
  const double ranks = setup.launch.ranks;
  if (ranks == 1) return {};
  const double by_messages = 0.5 + ranks / 2000;
  const double by_store = request_period(setup.launch.ranks) + 0.5 + ranks / 500;
  return {setup.stop_messages ? by_messages : by_store, setup.any_polled || !setup.has_thread};
}

Count call_in(const Answer& answer) { return ByteReader{answer.payload}.take<Count>(); }

}  // namespace

StopAgreement::StopAgreement(const Setup& setup, std::shared_ptr<Registry> registry,
                             Worker::Runs runs)
    : rank_(setup.launch.rank),
      ranks_(setup.launch.ranks),
      timing_(timing_of(setup)),
      margin_(setup.config.stop_margin),
      is_quiet_(setup.config.display == Display::off),
      clock_(setup.clock),
      console_(setup.console),
      registry_(std::move(registry)),
      flags_(registry_->stop_flags()),
      messages_(setup.stop_messages),
      store_(ranks_ > 1 ? setup.stop_store : nullptr),
      worker_(runs),
      uses_store_(!messages_) {
  if (rank_ == 0) coordinator_.emplace(ranks_, timing_);
}

void StopAgreement::observe(const JobView& view, std::optional<double> time_limit) {
  const std::lock_guard lock(mutex_);
  job_ = job_in(view.merged);
  // A suspension is no step, and SLURM moves the limit by it, but takes a while to say so.
  const double now = clock_->now();
  if (const double gap = now - std::exchange(observed_at_, now); gap > 1.5) {
    counted_at_ = std::min(now, counted_at_ + gap);
    if (time_limit_) *time_limit_ += gap;
  }
  if (time_limit) time_limit_ = time_limit;
  // Messages do not reach a rank that has stopped polling.
  if (view.coverage.rounds_stand_still()) {
    uses_store_ = true;
  } else if (messages_ && uses_messages_ && !request_) {
    uses_store_ = false;
  }
}

bool StopAgreement::stop_by_command() {
  const std::lock_guard lock(mutex_);
  is_commanded_ = true;
  return is_asked();
}

bool StopAgreement::is_asked() const { return flags_.has_asked || job_.stop.counts.asking > 0; }

double StopAgreement::longest_step() const {
  return std::max(longest_gap_, *job_.stop.peaks.longest_step);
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

StopCoordinator::Position StopAgreement::position() const {
  const Count next = makes_calls() ? next_call() : *job_.stop.peaks.calls + 1;
  return {next, in_call_.has_value(), makes_calls(), longest_step()};
}

void StopAgreement::hear(const Request& request, RequestChannel* from) {
  if (request_ && request.id <= request_->id) return;
  request_ = request;
  flags_.has_heard = has_unsent_ = true;
  flags_.check_every_call();
  const bool is_commit = request.kind == RequestKind::stop_commit;
  promised_ = is_commit ? request.value : std::max(request.value, next_call());
  held_for_ = 0;
  answer_.reset();
  if (promised_ == StopCoordinator::no_call || registry_->closed()) return;
  // Closing reads `answered` after it has set `closed`, so it misses no answer that is sent.
  flags_.answered = static_cast<Count>(request.id);
  if (registry_->closed()) return;
  answer_ = {request.id, rank_, 0, "", ByteWriter().put(promised_).bytes};
  if (coordinator_) coordinator_->take_answer(request.id, 0, promised_);
  if (from != nullptr && uses_messages_) from->send_answers(rank_, {*answer_});
}

void StopAgreement::coordinate(double now) {
  if (const Count calls = makes_calls() ? flags_.calls() : *job_.stop.peaks.calls;
      calls != counted_calls_) {
    // The first step may compile, or load a checkpoint, and says nothing about the later ones.
    if (std::exchange(counted_calls_, calls) > 1)
      longest_gap_ = std::max(longest_gap_, (now - counted_at_));
    counted_at_ = now;
  }
  const std::optional<std::string> reason = request_ ? std::nullopt : reason_to_stop(now);
  if (reason && !is_quiet_ && is_asked())
    console_->warn("stop", "should_stop will turn true, since " + *reason);
  if (reason) {
    flags_.check_every_call();
    uses_store_ = true;  // some rank may look only there
  }
  if (!messages_ && !store_ && ranks_ > 1 && flags_.calls() > 0) {
    console_->warn("no channel",
                   "should_stop cannot turn true on a lockstep bar, since the ranks "
                   "share no directory; set RANKBAR_DIR");
  }
  // A promise counts only if the commit can go back the same way at once.
  const bool will_send = !timing_.any_polled || flags_.calls() > 0 || registry_->closed();
  if (messages_ && uses_messages_ && will_send) {
    for (const Answer& answer : messages_->receive_answers())
      coordinator_->take_answer(answer.request, answer.rank, call_in(answer));
  }
  // Rank 0's own promise may complete a proposal.
  for (int turn = 0; turn < 3; ++turn) {
    coordinator_->update(now, reason.has_value(), position(), job_);
    const std::optional<Request>& request = coordinator_->request();
    if (!request || (request_ && request->id == request_->id)) continue;
    if (messages_) messages_->send_request(*request);
    hear(*request, nullptr);
  }
  if (coordinator_->failures() >= 6 && flags_.calls() > 0 && !is_quiet_) {
    console_->warn("no agreement",
                   "the ranks have not agreed on a step to stop at, since some do not answer; the "
                   "job goes on, and rankbar keeps trying");
  }
}

void StopAgreement::advance(double now) {
  if (coordinator_) return coordinate(now);
  if (const auto request = messages_ ? messages_->receive_request() : std::nullopt)
    hear(*request, messages_.get());
}

bool StopAgreement::is_agreeing() const {
  if (!request_ || request_->value == StopCoordinator::no_call) return false;
  if (request_->kind == RequestKind::stop_proposal) return true;
  return coordinator_ && !coordinator_->has_delivered(clock_->now(), job_);
}

/// Runs on the worker. What fails is tried again at its next turn.
void StopAgreement::use_store(bool reads_answers) {
  std::unique_lock lock(mutex_, std::defer_lock);
  try {
    const auto heard = coordinator_ ? std::nullopt : store_->receive_request();
    lock.lock();
    if (heard) hear(*heard, nullptr);
    const std::optional<Request> request = request_;
    const std::optional<Answer> answer = answer_;
    const bool is_unwritten = request && request->id != in_store_;
    lock.unlock();
    if (is_unwritten && coordinator_) store_->send_request(*request);
    if (is_unwritten && !coordinator_ && answer) store_->send_answers(rank_, {*answer});
    const auto answers = reads_answers ? store_->receive_answers() : std::vector<Answer>{};
    lock.lock();
    if (request) in_store_ = request->id;
    for (const Answer& one : answers)
      coordinator_->take_answer(one.request, one.rank, call_in(one));
  } catch (const std::exception&) {
    if (!lock) lock.lock();
  }
  store_is_busy_ = false;
}

std::function<void()> StopAgreement::due_store_task(double now) {
  if (!store_ || !uses_store_ || store_is_busy_) return nullptr;
  const bool is_unwritten = request_ && request_->id != in_store_;
  const bool is_committed = request_ && request_->kind == RequestKind::stop_commit;
  double period = request_period(ranks_);
  // A rank that never asks must still promise, but most jobs have only such ranks.
  if (!flags_.has_asked && !request_) period *= 5;
  if (!request_) period = store_->check_period(period);
  if (coordinator_ || is_committed || registry_->closed()) period = never;
  if (is_agreeing() || is_unwritten) period = std::max(0.02, ranks_ / 1000.0);
  if (now < store_used_at_ + period) return nullptr;
  store_used_at_ = now;
  store_is_busy_ = true;
  return [self = shared_from_this(), reads_answers = coordinator_ && is_agreeing()] {
    self->use_store(reads_answers);
  };
}

double StopAgreement::serve() {
  std::unique_lock lock(mutex_);
  const double now = clock_->now();
  advance(now);
  const std::function<void()> task = due_store_task(now);
  const double next = is_agreeing() ? now + 0.01 : never;
  lock.unlock();
  if (task) worker_.post(task);
  return next;
}

bool StopAgreement::must_wait(Count call, double now) {
  // Time in which the job was suspended does not count.
  held_for_ += std::min(1.0, now - std::exchange(checked_at_, now));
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

StopAgreement::Verdict StopAgreement::check(Count call, bool moves_messages) {
  const std::lock_guard lock(mutex_);
  const double now = clock_->now();
  if (!std::exchange(in_call_, call)) checked_at_ = now;
  if (!moves_messages) {
    uses_messages_ = false;
    uses_store_ = true;
  }
  advance(now);
  if (must_wait(call, now)) return Verdict::wait;
  in_call_.reset();
  if (request_ && request_->kind == RequestKind::stop_commit && call >= promised_)
    return Verdict::stop;
  passed_ = std::max(passed_, call);
  return Verdict::go_on;
}

}  // namespace rankbar::detail
