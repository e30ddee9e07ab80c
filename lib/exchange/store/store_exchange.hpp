#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "exchange/exchange.hpp"
#include "exchange/store/async_store_client.hpp"
#include "exchange/store/snapshot_aggregator.hpp"
#include "measure/local_state.hpp"
#include "system/process.hpp"
#include "system/token_bucket.hpp"

namespace rankbar::detail {

/// How rank 0 waits for the others when it closes.
struct Waiting {
  /// The longest that it waits for ranks that make no progress.
  std::optional<double> timeout = std::nullopt;
  /// Whether it gives ranks that have never written some time to start.
  bool for_unheard = true;
};

/// For jobs with no rounds: each rank leaves its sheet in a mailbox, and rank 0 reads them all. The
/// other ranks see only themselves, and wait for no one.
class StoreExchange : public Exchange {
 public:
  /// With no courier the rank is on its own.
  StoreExchange(std::unique_ptr<AsyncStoreClient> client, LocalState& local, int rank, int ranks,
                double interval, Waiting waiting)
      : client_(std::move(client)),
        rank_(rank),
        ranks_(ranks),
        interval_(interval),
        waiting_(waiting),
        local_(local),
        aggregator_(ranks, local.labels, local.locations) {}

  double step(double now, bool pass_ended) override;
  Stage stage() const override { return stage_; }
  void end(bool /*after_fault*/) noexcept override { client_.reset(); }
  void look(double now, const Viewer& viewer) override;
  void set_closing(Closing closing) override;
  void pass_changed() noexcept override { pass_changed_ = true; }

 private:
  bool snapshot_due(double now);
  Report own_report();
  const SnapshotAggregator::View& view(double now);
  Stage stage_of_peers(double now);

  std::unique_ptr<AsyncStoreClient> client_;
  const int rank_;
  const int ranks_;
  const double interval_;
  const Waiting waiting_;
  const std::string host_ = host_name();
  std::optional<double> closed_at_;
  Closing closing_ = Closing::in_background;
  Stage stage_ = Stage::running;
  std::optional<double> waiting_since_;  // for the next sign of progress
  Count closed_ranks_ = 0;
  std::atomic<bool> pass_changed_{false};  // set by the application, cleared by whoever steps
  TokenBucket early_snapshots_{3, 10};

  // Under the desk's mutex.
  LocalState& local_;
  SnapshotAggregator aggregator_;
  SnapshotAggregator::View view_;
  double view_expires_ = 0;
  Listening listening_;
};

}  // namespace rankbar::detail
