#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

#include "record/label.hpp"

namespace rankbar::detail {

/// Decides which keys a lane's slots carry in the next round. It learns only from merged Records,
/// which are the same everywhere, so all ranks reach the same plan without a message.
class SlotScheduler {
 public:
  explicit SlotScheduler(std::size_t capacity) : capacity_(capacity) {}

  const std::vector<Key>& plan() const { return plan_; }

  /// Whether news of this key needs a nomination to be heard, and could be heard.
  bool needs_slot_request(Key key) const;
  /// Whether the key was turned away because the job has `capacity` others.
  bool refuses(Key key) const { return full() && !places_.contains(key); }
  bool full() const { return places_.size() >= capacity_; }

  /// Makes the next plan, for so many slots. `running[i]` says whether `plan()[i]` came back as
  /// running.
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
