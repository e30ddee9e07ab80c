#pragma once

#include <memory>
#include <optional>

#include "link/exchange.hpp"
#include "link/link_ends.hpp"
#include "link/update_sender.hpp"
#include "link/update_table.hpp"
#include "measure/local_state.hpp"
#include "rounds/rounds.hpp"
#include "rounds/stream/step_driver.hpp"
#include "rounds/stream/stream_transport.hpp"
#include "settings/config.hpp"

namespace rankbar::detail {

/// Seconds for which a StreamTransport may wait for a peer.
inline double peer_timeout(const Config& config) {
  return 5 * config.stall_after.value_or(default_stall_timeout);
}

/// Abandons it on a thread of its own, since that may block, and waits a few seconds at most.
void give_up_on(const std::shared_ptr<StreamTransport>& transport) noexcept;

/// Rounds over a StreamTransport. While the job runs, the application's steps enqueue them, and
/// rankbar's thread only fills and reads the staging buffer. Closing enqueues its own. When the
/// steps stop, so do the rounds, and the ranks send updates to rank 0 on the link.
class StreamExchange : public Exchange {
 public:
  StreamExchange(std::shared_ptr<StreamTransport> transport, LocalState& local,
                 const Config& config, Warn warn, LinkEnds link = {});

  Result step(const Input& input) override;
  void end(bool after_fault) noexcept override;
  double use_link(double now) override;
  JobView view(double now) override;

  /// For the application's threads, at each of its steps.
  void application_step(Stream stream) noexcept { driver_.step(stream); }

 private:
  void check_health(double now);
  /// Returns whether the staged input has been reduced.
  bool read_round(double now);
  void stage_round(double now, bool is_new);
  void warn_if_never_stepped(double now, const Snapshot& own);
  Result close_step(double now);

  const std::shared_ptr<StreamTransport> transport_;
  const Warn warn_;
  const double interval_;
  const double timeout_;  // for an exchange that has begun
  const LinkEnds link_;
  const int rank_;
  const int ranks_;
  StepDriver driver_;

  // Only `step` uses these.
  Record own_;
  StagingBuffer::Word sequence_ = 0;  // of the staged input
  bool repeating_ = false;  // `own_` is sent again, since the ranks were in different passes
  double staged_at_ = 0;
  double sampled_at_ = 0;  // when `own_` was true
  double checked_at_ = 0;
  StagingBuffer::Word waiting_exchange_ = 0;
  double waited_ = 0;
  std::optional<double> counting_since_;
  std::optional<double> closing_since_;
  bool closing_ = false;

  // Changed under the mutex of `local_`.
  LocalState& local_;
  Rounds rounds_;
  std::optional<UpdateSender> sender_;  // on the ranks other than 0
  UpdateTable updates_;
  JobRecord own_job_;
  double round_time_ = 0;  // when this rank sampled the last completed round
  double round_gap_ = 0;
};

}  // namespace rankbar::detail
