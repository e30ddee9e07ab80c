#pragma once

#include <memory>
#include <optional>

#include "job/conductor.hpp"
#include "job/config.hpp"
#include "job/desk.hpp"
#include "job/exchange.hpp"
#include "transport/relay.hpp"
#include "transport/rounds.hpp"

namespace rankbar::detail {

/// Seconds for which a Relay may wait for a peer.
inline double patience_with_peers(const Config& config) {
  return 5 * config.stall_after.value_or(120);
}

/// Abandons it on a thread of its own, since that may block, and waits a few seconds at most.
void give_up_on(const std::shared_ptr<Relay>& relay) noexcept;

/// Rounds over a Relay. While the job runs, the application's steps carry them, and rankbar's
/// thread only serves the tray. Closing enqueues its own.
class RelayExchange : public Exchange {
 public:
  RelayExchange(std::shared_ptr<Relay> relay, Desk& desk, const Config& config,
                std::shared_ptr<Console> console);

  double step(double now, bool pass_ended) override;
  Stage stage() const override { return rounds_.over() ? Stage::over : Stage::running; }
  void end(bool after_fault) noexcept override;
  void set_closing(Closing closing) override;
  void application_step(void* stream) noexcept override { conductor_.step(stream); }
  void look(double now, const Viewer& viewer) override;

 private:
  void check_health(double now);
  /// Returns whether a turn has ended.
  bool collect(double now);
  void offer(double now, bool new_turn);
  void advise(double now, const Sheet& own);
  double close_step(double now);

  const std::shared_ptr<Relay> relay_;
  const std::shared_ptr<Console> console_;
  const double interval_;
  const double patience_;  // with an exchange that has begun
  Conductor conductor_;

  // Only `step` uses these.
  Record own_;
  Tray::Word turn_ = 0;
  bool repeating_ = false;  // `own_` is held still, since the ranks were in different passes
  double offered_at_ = 0;
  double sampled_at_ = 0;  // when `own_` was true
  double checked_at_ = 0;
  Tray::Word waiting_exchange_ = 0;
  double waited_ = 0;
  std::optional<double> counting_since_;
  std::optional<double> closing_since_;
  bool closing_ = false;

  // Changed under the desk's mutex.
  Desk& desk_;
  Rounds rounds_;
  JobRecord own_job_;
  double round_time_ = 0;  // when this rank sampled the last completed round
  double round_gap_ = 0;
};

}  // namespace rankbar::detail
