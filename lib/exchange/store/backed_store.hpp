#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "exchange/store/torch_store.hpp"
#include "system/clock.hpp"

namespace rankbar::detail {

/// Torch's store while it answers, and a fallback while it does not. A store that a rank serves is
/// usually shut down just before the last snapshots are written. Any thread may call it.
class BackedStore : public SnapshotStore, public std::enable_shared_from_this<BackedStore> {
 public:
  /// Is given TorchStore::run_name. May return null.
  using MakeFallback = std::function<std::unique_ptr<SnapshotStore>(const std::string& run_name)>;

  BackedStore(std::unique_ptr<TorchStore> store, MakeFallback make_fallback,
              std::shared_ptr<const Clock> clock)
      : store_(std::move(store)),
        make_fallback_(std::move(make_fallback)),
        clock_(std::move(clock)) {}

  void put(const RankSnapshot& snapshot) override;
  StoreContents collect() override;
  std::string run_name() override;

  /// It has no fallback: its calls throw while torch's store does not answer.
  std::shared_ptr<RequestChannel> channel(Topic topic);

 private:
  class Channel;
  template <class Call>
  bool try_store(Call call);
  SnapshotStore& fallback();
  bool misses_a_rank(const StoreContents& from_store);

  std::mutex mutex_;
  const std::unique_ptr<TorchStore> store_;
  const MakeFallback make_fallback_;
  const std::shared_ptr<const Clock> clock_;
  std::unique_ptr<SnapshotStore> fallback_;
  std::string fallback_run_;
  double retry_at_ = 0;
  std::string trouble_;  // with the store, once there has been any
  bool shut_down_ = false;
  std::map<int, double> due_at_;  // when each rank's next snapshot should be in the store
};

}  // namespace rankbar::detail
