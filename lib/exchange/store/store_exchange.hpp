#pragma once

#include <memory>
#include <optional>

#include "exchange/exchange.hpp"
#include "exchange/store/async_store_client.hpp"
#include "exchange/store/rank_0_watch.hpp"
#include "exchange/store/snapshot_aggregator.hpp"
#include "measure/local_state.hpp"
#include "system/process.hpp"
#include "system/token_bucket.hpp"

namespace rankbar::detail {

/// How rank 0 waits for the others when it closes.
struct Waiting {
  /// The longest that it waits for ranks that make no progress.
  std::optional<double> timeout = std::nullopt;
  /// When it gives ranks that have never written some time to start.
  enum class ForUnheard { always, if_any_has_a_bar, not_at_all } for_unheard = ForUnheard::always;
  /// Is set where a rank need not use rankbar at all, as in Python. Ranks that were never heard are
  /// then waited for only while this says so, and are otherwise no part of the job.
  std::function<bool()> may_be_starting = nullptr;
};

/// For jobs with no rounds: each rank writes its snapshot to a store, and rank 0 reads them all.
/// The other ranks see only themselves, and wait for no one.
class StoreExchange : public Exchange {
 public:
  /// With no client the rank is on its own.
  StoreExchange(std::unique_ptr<AsyncStoreClient> client, LocalState& local, int rank, int ranks,
                double interval, Waiting waiting)
      : client_(std::move(client)),
        rank_(rank),
        ranks_(ranks),
        interval_(interval),
        waiting_(waiting),
        local_(local),
        aggregator_(ranks, local.labels, local.locations, rank) {}

  Result step(const Input& input) override;
  void end(bool /*after_fault*/) noexcept override { client_.reset(); }
  JobView view(double now) override;

 private:
  bool snapshot_due(double now);
  Report own_report();
  const SnapshotAggregator::View& aggregate(double now);
  bool expects_more_ranks(double now);
  Stage stage_of_peers(const Input& input);

  std::unique_ptr<AsyncStoreClient> client_;
  const int rank_;
  const int ranks_;
  const double interval_;
  const Waiting waiting_;
  const std::string host_ = host_name();
  std::optional<double> closed_at_;
  bool has_failed_ = false;
  bool is_awaited_ = false;
  double may_start_until_ = 0;
  bool unheard_take_no_part_ = false;
  std::optional<double> waiting_since_;  // for the next sign of progress
  Count closed_ranks_ = 0;
  bool pass_changed_ = false;  // since the last snapshot
  TokenBucket early_snapshots_{3, 10};

  // Changed under the mutex of `local_`.
  LocalState& local_;
  SnapshotAggregator aggregator_;
  SnapshotAggregator::View view_;
  double viewed_at_ = 0;
  double view_expires_ = 0;
  Listening listening_;
  Rank0Watch rank_0_;
};

}  // namespace rankbar::detail
