#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <stdexcept>

#include "exchange/store/folders.hpp"
#include "exchange/store/snapshot_store.hpp"

namespace rankbar::detail {

/// What the FakeStores of one job share. A test may change it at any time, under the mutex.
struct FakeStorage {
  std::mutex mutex;
  std::map<int, RankSnapshot> unread;
  bool is_full = false;
  int reads = 0;
  std::set<int> writers;
  const std::string run_name = fresh_run_name();
};

class FakeStore : public SnapshotStore {
 public:
  explicit FakeStore(std::shared_ptr<FakeStorage> storage) : storage_(std::move(storage)) {}

  void put(const RankSnapshot& snapshot) override {
    const std::lock_guard lock(storage_->mutex);
    if (storage_->is_full) throw std::runtime_error("No space left on device");
    storage_->unread[snapshot.report.rank] = snapshot;
    storage_->writers.insert(snapshot.report.rank);
  }

  std::string run_name() override { return storage_->run_name; }

  StoreContents collect() override {
    const std::lock_guard lock(storage_->mutex);
    ++storage_->reads;
    StoreContents contents;
    for (auto& [rank, snapshot] : std::exchange(storage_->unread, {}))
      contents.snapshots.push_back({std::move(snapshot), std::nullopt});
    return contents;
  }

 private:
  std::shared_ptr<FakeStorage> storage_;
};

}  // namespace rankbar::detail
