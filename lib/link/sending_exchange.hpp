#pragma once

#include "link/exchange.hpp"
#include "link/meeting_place.hpp"
#include "link/update_sender.hpp"
#include "link/update_table.hpp"
#include "os/token_bucket.hpp"

namespace rankbar::detail {

/// For the ranks other than 0 of a job that has no rounds. Each sends its updates to rank 0, sees
/// only itself, and at its end waits only until its last update is safe.
class SendingExchange : public Exchange {
 public:
  /// `meeting` may be null.
  SendingExchange(std::shared_ptr<LinkClient> client, std::unique_ptr<MeetingPlace> meeting,
                  LocalState& local, int rank, int ranks, double interval)
      : client_(std::move(client)),
        meeting_(std::move(meeting)),
        rank_(rank),
        ranks_(ranks),
        interval_(interval),
        local_(local),
        sender_(client_, local, rank, ranks),
        table_(ranks, local.labels, local.locations) {}

  Result step(const Input& input) override;
  void end(bool /*after_fault*/) noexcept override {}
  double use_link(double now) override;
  JobView view(double now) override;

 private:
  bool may_reach_rank_0(double now);
  Stage close_step(double now);

  const std::shared_ptr<LinkClient> client_;
  const std::unique_ptr<MeetingPlace> meeting_;
  const int rank_;
  const int ranks_;
  const double interval_;
  bool pass_changed_ = false;  // since the last update
  TokenBucket early_updates_{3, 10};
  std::optional<double> closed_at_;
  bool has_left_update_ = false;  // at the meeting place
  bool has_failed_ = false;

  // Changed under the mutex of `local_`.
  LocalState& local_;
  UpdateSender sender_;
  UpdateTable table_;  // it stays empty, and only adds this rank's forecast
  Snapshot merged_;
};

}  // namespace rankbar::detail
