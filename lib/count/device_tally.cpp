#include "count/device_tally.hpp"

#include <algorithm>

namespace rankbar::detail {
namespace {

Count count_between(std::uint64_t from, std::uint64_t to) {
  return std::max<Count>(0, static_cast<Count>(to - from));
}

}  // namespace

std::uint64_t DeviceTally::replayed() const {
  std::uint64_t sum = 0;
  for (const auto& [device, own] : words) sum += own->replayed.load(std::memory_order_relaxed);
  return sum;
}

void DeviceTally::begin_pass() {
  queued_before_ = queued;
  replayed_before_ = replayed();
  seen_ = 0;
}

Count DeviceTally::reached() const {
  std::uint64_t direct = not_launched;
  for (const auto& [device, own] : words) direct += own->direct.load(std::memory_order_relaxed);
  // While the GPU is still working on an earlier pass, this pass's count stays at zero.
  return saturating_add(count_between(queued_before_, direct),
                        count_between(replayed_before_, replayed()));
}

Count DeviceTally::reached_or_queued() const {
  return saturating_add(count_between(queued_before_, queued),
                        count_between(replayed_before_, replayed()));
}

void DeviceTally::observe(double now, bool anyway) {
  if (const Count count = reached(); count != seen_) {
    gap_ = seen_ > 0 ? std::max(now - moved_at, gap_ / 2) : 0;
    seen_ = count;
    moved_at = now;
  }
  if (anyway) moved_at = now;
}

bool DeviceTally::in_flight(double now) const {
  // The host cannot see graph launches, so assume more are coming until the count stops moving.
  if (captured && now - moved_at < std::clamp(3 * gap_, 2.0, 60.0)) return true;
  const Count so_far = reached();
  return so_far < reached_or_queued();
}

}  // namespace rankbar::detail
