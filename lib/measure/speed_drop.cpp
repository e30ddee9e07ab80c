#include "measure/speed_drop.hpp"

#include <algorithm>
#include <utility>

namespace rankbar::detail {
namespace {

constexpr double sharp_drop = 100;  // a drop by this factor is confirmed sooner
constexpr double least_duration = 0.8;
constexpr std::size_t most_marks = 32;

/// A long fast stretch may be cheap items, and is much data to discard, so it needs a larger drop.
double least_drop_after(double fast_time) { return fast_time <= 10 ? 8 : 50; }

/// The ratio of the highest cost to the lowest that still counts as steady. Short gaps between
/// increments are measured coarsely.
double steady_within(double gap) { return std::min(4.0, 1.5 + 0.5 / gap); }

}  // namespace

/// The first increment may hold the start-up or the whole skip, so it counts only if it was fast.
SpeedDrop::Stretch SpeedDrop::stretch_so_far() const {
  const auto since = [&](const Mark& from) {
    return Stretch{last_.time - from.time, (last_.time - from.time) / (last_.amount - from.amount)};
  };
  const Stretch whole = since(start_);
  if (!first_ || first_->amount == last_.amount) return whole;
  return std::ranges::min(whole, since(*first_), {}, &Stretch::cost);
}

std::vector<SpeedDrop::Mark> SpeedDrop::observe(Mark mark) {
  if (!(mark.amount > last_.amount)) return {};
  if (!fast_) fast_increments_ = increments_;
  ++increments_;
  if (!first_) {
    first_ = last_ = mark;
    return {};
  }
  const Stretch fast = fast_.value_or(stretch_so_far());
  const Mark before = std::exchange(last_, mark);
  const double gap = mark.time - before.time;
  const double cost = gap / (mark.amount - before.amount);
  if (!(cost > least_drop_after(fast.time) * fast.cost)) {
    fast_.reset();
    return {};
  }
  if (!fast_ || std::max(most_cost_, cost) > steady_within(gap) * std::min(least_cost_, cost)) {
    slow_ = {before};
    least_cost_ = most_cost_ = cost;
  }
  fast_ = fast;
  least_cost_ = std::min(least_cost_, cost);
  most_cost_ = std::max(most_cost_, cost);
  if (slow_.size() == most_marks) slow_.erase(slow_.begin() + 2);
  slow_.push_back(mark);

  // After a longer fast stretch, wait longer to rule out a temporary slowdown.
  const double share = fast.cost / least_cost_;
  std::size_t increments = 8;
  if (share * sharp_drop < 1) increments = gap < 1 ? 3 : 5;
  const double duration = std::max(least_duration, 2.5 * share * fast.time);
  if (slow_.size() <= increments || mark.time - slow_.front().time < duration) return {};
  return std::exchange(slow_, {});
}

}  // namespace rankbar::detail
