#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "exchange/store/torch_store.hpp"
#include "system/clock.hpp"

namespace rankbar::detail {

/// The store while it answers, and a spare mailbox while it does not. A store that a rank serves is
/// usually shut down just before the last letters are written.
class BackedStore : public SnapshotStore {
 public:
  /// Is given TorchStore::run_name. May return null.
  using MakeFallback = std::function<std::unique_ptr<SnapshotStore>(const std::string& run_name)>;

  BackedStore(TorchStore store, MakeFallback make_fallback)
      : store_(std::move(store)), make_fallback_(std::move(make_fallback)) {}

  void put(const RankSnapshot& snapshot) override;
  StoreContents collect() override;

 private:
  template <class Call>
  bool try_store(Call call);
  SnapshotStore& fallback();
  bool misses_a_rank(const StoreContents& from_store);

  TorchStore store_;
  MakeFallback make_fallback_;
  std::unique_ptr<SnapshotStore> fallback_;
  std::string fallback_run_;
  const Stopwatch clock_{};
  double retry_at_ = 0;
  std::string trouble_;  // with the store, once there has been any
  bool shut_down_ = false;
  std::map<int, double> awaited_by_;  // when each open rank's next letter should be in the store
};

}  // namespace rankbar::detail
