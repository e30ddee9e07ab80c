#pragma once

#include "link/exchange.hpp"
#include "link/link_server.hpp"
#include "link/meeting_place.hpp"
#include "link/update_table.hpp"
#include "measure/local_state.hpp"

namespace rankbar::detail {

/// How rank 0 waits for the others when it closes.
struct Waiting {
  /// The longest that it waits for ranks that make no progress.
  std::optional<double> timeout = std::nullopt;
  /// When it gives ranks that have never been heard some time to start.
  enum class ForUnheard { always, if_any_has_a_bar, not_at_all } for_unheard = ForUnheard::always;
  /// Is set where a rank need not use rankbar at all, as in Python. Ranks that were never heard are
  /// then waited for only while this says so, and are otherwise no part of the job.
  std::function<bool()> may_be_starting = nullptr;
};

/// For rank 0 of a job that has no rounds. It adds up the other ranks' updates.
class GatheringExchange : public Exchange {
 public:
  /// A job of one rank has no server. `meeting` may be null too.
  GatheringExchange(std::shared_ptr<LinkServer> server, std::unique_ptr<MeetingPlace> meeting,
                    LocalState& local, int ranks, double interval, Waiting waiting);

  Result step(const Input& input) override;
  void end(bool /*after_fault*/) noexcept override {}
  JobView view(double now) override;
  std::optional<LastUpdate> last_update_of(int rank) const override;

 private:
  void take_updates(double now);
  UpdateTable::View whole_view(double now, bool merges);
  bool expects_more_ranks(double now);
  bool waits_for_unheard(double now, const UpdateTable::View& seen);
  Stage stage_of_peers(const Input& input);
  Stage ending_step(double now);

  const std::shared_ptr<LinkServer> server_;
  const std::unique_ptr<MeetingPlace> meeting_;
  const int ranks_;
  const double interval_;
  const Waiting waiting_;
  std::optional<double> closed_at_;
  std::optional<double> ending_since_;  // it waits for no rank any more
  bool is_taken_down_ = false;
  bool has_failed_ = false;
  bool is_awaited_ = false;
  double may_start_until_ = 0;
  std::optional<double> waiting_since_;  // for the next sign of progress
  Count closed_ranks_ = 0;

  // Changed under the mutex of `local_`.
  LocalState& local_;
  UpdateTable table_;
  Snapshot merged_;
  bool is_complete_ = false;
  bool unheard_take_no_part_ = false;
  JobRecord recent_;
};

}  // namespace rankbar::detail
