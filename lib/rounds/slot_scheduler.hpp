#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

#include "record/label.hpp"

namespace rankbar::detail {

/// Decides which keys a SlotGroup carries in the next round. Its only input is the merged Records,
/// which are the same everywhere, so all ranks reach the same plan without a message.
class SlotScheduler {
 public:
  explicit SlotScheduler(std::size_t capacity) : capacity_(capacity) {}

  const std::vector<Key>& plan() const { return plan_; }

  /// Whether the key gets a slot only if a rank requests one. False for a key that is refused.
  bool needs_slot_request(Key key) const;
  /// Whether the key can get no slot, because the job already has `capacity` other keys.
  bool refuses(Key key) const { return full() && !places_.contains(key); }
  bool full() const { return places_.size() >= capacity_; }

  /// Makes the next round's plan, of at most `slots` keys. `running[i]` says whether `plan()[i]`
  /// was running in the merged Record.
  void advance(const std::vector<bool>& running, std::span<const Key> slot_requests,
               std::size_t slots);

  bool has_backlog() const { return backlog_; }
  /// Rounds it takes to carry every running key once.
  std::size_t turns() const;

 private:
  enum class Place { resting, waiting, running, planned };

  void take(std::deque<Key>& queue, std::size_t until);

  std::size_t slots_ = 1;
  std::size_t capacity_;
  std::unordered_map<Key, Place> places_;
  std::deque<Key> running_;
  std::deque<Key> waiting_;
  std::vector<Key> plan_;
  bool backlog_ = false;
};

}  // namespace rankbar::detail
