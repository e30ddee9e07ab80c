#include "rounds/slot_scheduler.hpp"

#include <algorithm>
#include <utility>

namespace rankbar::detail {

bool SlotScheduler::needs_slot_request(Key key) const {
  const auto found = places_.find(key);
  return found == places_.end() ? !full() : found->second == Place::resting;
}

void SlotScheduler::take(std::deque<Key>& queue, std::size_t until) {
  while (plan_.size() < until && !queue.empty()) {
    plan_.push_back(queue.front());
    places_[queue.front()] = Place::planned;
    queue.pop_front();
  }
}

void SlotScheduler::advance(const std::vector<bool>& running, std::span<const Key> slot_requests,
                            std::size_t slots) {
  slots_ = slots;
  const std::vector<Key> carried = std::exchange(plan_, {});
  for (std::size_t i = 0; i < carried.size(); ++i) {
    places_[carried[i]] = running[i] ? Place::running : Place::resting;
    if (running[i]) running_.push_back(carried[i]);
  }
  for (const Key key : slot_requests) {
    if (key == 0 || !needs_slot_request(key)) continue;
    places_[key] = Place::waiting;
    waiting_.push_back(key);
  }
  backlog_ = !waiting_.empty();

  // Running keys come first, but up to half of the slots are reserved for waiting keys.
  take(running_, slots_ - std::min(waiting_.size(), slots_ / 2));
  take(waiting_, slots_);
  take(running_, slots_);
  // An unused slot keeps its previous key, whose next pass then needs no slot request.
  for (const Key key : carried) {
    if (plan_.size() == slots_ || places_[key] != Place::resting) continue;
    places_[key] = Place::planned;
    plan_.push_back(key);
  }
}

std::size_t SlotScheduler::turns() const { return 1 + (running_.size() + slots_ - 1) / slots_; }

}  // namespace rankbar::detail
