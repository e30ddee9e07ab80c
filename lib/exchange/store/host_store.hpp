#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "exchange/store/host_group.hpp"
#include "exchange/store/snapshot_store.hpp"
#include "system/clock.hpp"

namespace rankbar::detail {

/// Stands before a large job's store, so that few ranks use it. A rank puts its snapshots into its
/// host's memory, and one rank there, the speaker, writes them all to the store at once. A rank's
/// last snapshot goes straight to the store, so the final counts depend on no other rank.
class HostStore : public SnapshotStore, public std::enable_shared_from_this<HostStore> {
 public:
  /// Only ranks that give the same `host` share memory. `now` is the same clock for all of them.
  HostStore(std::shared_ptr<SnapshotStore> store, std::string host,
            std::function<double()> now = monotonic_time)
      : store_(std::move(store)), host_(std::move(host)), now_(std::move(now)) {}

  /// Call it at least once a second.
  void put(const RankSnapshot& snapshot) override;
  StoreContents collect() override { return store_->collect(); }
  std::string run_name() override { return store_->run_name(); }

  /// As `channel`, but only the speaker need look there for as long as no new request has come.
  /// Call it before the first `put`.
  std::shared_ptr<RequestChannel> share(Topic topic, std::shared_ptr<RequestChannel> channel);

 private:
  class Channel;
  void find_group();
  void look_for_requests(double now, int ranks);
  std::optional<std::uint64_t> latest_request(Topic topic);

  const std::shared_ptr<SnapshotStore> store_;
  const std::string host_;
  const std::function<double()> now_;
  std::map<Topic, std::shared_ptr<RequestChannel>> channels_;

  std::mutex mutex_;  // `put` changes `group_` under it, and other threads read it under it
  std::unique_ptr<HostGroup> group_;
  std::string run_name_;  // of the group
  int joins_tried_ = 0;
  double next_join_ = 0;
  std::map<Topic, double> next_looks_;
  double next_own_write_ = 0;
};

}  // namespace rankbar::detail
