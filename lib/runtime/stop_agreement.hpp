#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "count/registry.hpp"
#include "exchange/stop_coordinator.hpp"
#include "runtime/setup.hpp"
#include "system/worker.hpp"

namespace rankbar::detail {

/// One rank's part in an agreed stop: it hears rank 0's proposals, promises, and says which call of
/// should_stop() is the one. Any thread may call it, and no call waits.
class StopAgreement : public std::enable_shared_from_this<StopAgreement> {
 public:
  StopAgreement(const Setup& setup, std::shared_ptr<Registry> registry,
                Worker::Runs runs = Worker::Runs::on_a_thread);

  /// Takes the latest view of the job. `time_limit` is rank 0's, as a time since joining.
  void observe(const JobView& view, std::optional<double> time_limit);
  /// When the time limit makes rank 0 propose a stop. Nothing unless the program calls should_stop.
  std::optional<double> stop_time();
  /// For `rankbar stop`, on rank 0. Returns whether the program has called should_stop.
  bool stop_by_command();

  /// Does what is due, and returns when more will be.
  double serve();

  enum class Verdict { go_on, wait, stop };
  /// For a call on a lockstep bar. After `wait`, move the messages and ask again. `moves_messages`
  /// says whether they can move while the caller waits.
  Verdict check(Count call, bool moves_messages = true);
  /// Whether messages have been queued since the last call.
  bool take_unsent() { return has_unsent_.exchange(false); }

 private:
  std::optional<std::string> reason_to_stop(double now) const;
  std::optional<double> stop_time_locked() const;
  bool is_asked() const;
  double longest_step() const;
  bool makes_calls() const;
  Count next_call() const;
  StopCoordinator::Position position() const;
  void coordinate(double now);
  void hear(const Request& request, RequestChannel* from);
  void advance(double now);
  bool is_agreeing() const;
  std::function<void()> due_store_task(double now);
  void use_store(bool reads_answers);
  bool must_wait(Count call, double now);

  const int rank_;
  const int ranks_;
  const StopTiming timing_;
  const std::optional<double> margin_;
  const bool is_quiet_;
  const std::shared_ptr<Clock> clock_;
  const std::shared_ptr<Console> console_;
  const std::shared_ptr<Registry> registry_;
  StopFlags& flags_;
  const std::shared_ptr<RequestChannel> messages_;  // never blocks; may be null
  const std::shared_ptr<RequestChannel> store_;     // only `worker_` calls it; may be null
  Worker worker_;
  std::atomic<bool> has_unsent_{false};  // set and cleared by any thread

  std::mutex mutex_;  // guards all below
  JobRecord job_;
  std::optional<double> time_limit_;
  std::optional<StopCoordinator> coordinator_;  // on rank 0
  bool is_commanded_ = false;

  std::optional<Request> request_;  // the latest that this rank has heard
  Count promised_ = StopCoordinator::no_call;
  std::optional<Answer> answer_;
  Count passed_ = 0;              // the highest call that `check` has let go on
  std::optional<Count> in_call_;  // the call that `check` has not decided yet
  double held_for_ = 0;           // since the promise
  double checked_at_ = 0;

  bool uses_messages_ = true;  // false once a call could not have heard the commit that way
  bool uses_store_;
  bool store_is_busy_ = false;
  double store_used_at_ = 0;
  std::uint64_t in_store_ = 0;  // the id of the last request that was written or answered there

  Count counted_calls_ = 0;  // these three measure the time between calls
  double counted_at_ = 0;
  double longest_gap_ = 0;
  double observed_at_ = 0;
};

}  // namespace rankbar::detail
