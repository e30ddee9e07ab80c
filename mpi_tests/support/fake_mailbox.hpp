#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>

#include "transport/mailbox.hpp"

namespace rankbar::detail {

/// What the FakeMailboxes of one job share. A test may change it at any time, under the mutex.
struct FakeStorage {
  std::mutex mutex;
  std::map<int, Letter> unread;
  bool is_full = false;
  int reads = 0;
};

class FakeMailbox : public Mailbox {
 public:
  explicit FakeMailbox(std::shared_ptr<FakeStorage> storage) : storage_(std::move(storage)) {}

  void put(const Letter& letter) override {
    const std::lock_guard lock(storage_->mutex);
    if (storage_->is_full) throw std::runtime_error("No space left on device");
    storage_->unread[letter.report.rank] = letter;
  }

  Post collect() override {
    const std::lock_guard lock(storage_->mutex);
    ++storage_->reads;
    Post post;
    for (auto& [rank, letter] : std::exchange(storage_->unread, {}))
      post.deliveries.push_back({std::move(letter), std::nullopt});
    return post;
  }

 private:
  std::shared_ptr<FakeStorage> storage_;
};

}  // namespace rankbar::detail
