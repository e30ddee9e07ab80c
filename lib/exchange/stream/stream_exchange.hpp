#pragma once

#include <memory>
#include <optional>

#include "exchange/exchange.hpp"
#include "exchange/rounds/rounds.hpp"
#include "exchange/stream/step_driver.hpp"
#include "exchange/stream/stream_transport.hpp"
#include "measure/local_state.hpp"
#include "settings/config.hpp"

namespace rankbar::detail {

/// Seconds for which a StreamTransport may wait for a peer.
inline double peer_timeout(const Config& config) { return 5 * config.stall_after.value_or(120); }

/// Abandons it on a thread of its own, since that may block, and waits a few seconds at most.
void give_up_on(const std::shared_ptr<StreamTransport>& transport) noexcept;

/// Rounds over a StreamTransport. While the job runs, the application's steps carry them, and
/// rankbar's thread only serves the tray. Closing enqueues its own.
class StreamExchange : public Exchange {
 public:
  StreamExchange(std::shared_ptr<StreamTransport> transport, LocalState& local,
                 const Config& config, std::shared_ptr<Console> console);

  double step(double now, bool pass_ended) override;
  Stage stage() const override { return rounds_.over() ? Stage::over : Stage::running; }
  void end(bool after_fault) noexcept override;
  void set_closing(Closing closing) override;
  void application_step(void* stream) noexcept override { driver_.step(stream); }
  void look(double now, const Viewer& viewer) override;

 private:
  void check_health(double now);
  /// Returns whether a turn has ended.
  bool collect(double now);
  void offer(double now, bool new_turn);
  void advise(double now, const Snapshot& own);
  double close_step(double now);

  const std::shared_ptr<StreamTransport> transport_;
  const std::shared_ptr<Console> console_;
  const double interval_;
  const double timeout_;  // with an exchange that has begun
  StepDriver driver_;

  // Only `step` uses these.
  Record own_;
  StagingBuffer::Word turn_ = 0;
  bool repeating_ = false;  // `own_` is held still, since the ranks were in different passes
  double offered_at_ = 0;
  double sampled_at_ = 0;  // when `own_` was true
  double checked_at_ = 0;
  StagingBuffer::Word waiting_exchange_ = 0;
  double waited_ = 0;
  std::optional<double> counting_since_;
  std::optional<double> closing_since_;
  bool closing_ = false;

  // Changed under the desk's mutex.
  LocalState& local_;
  Rounds rounds_;
  JobRecord own_job_;
  double round_time_ = 0;  // when this rank sampled the last completed round
  double round_gap_ = 0;
};

}  // namespace rankbar::detail
