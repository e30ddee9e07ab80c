#include "eta/history.hpp"

#include <algorithm>
#include <cmath>

namespace rankbar::detail {

bool History::add(Mark mark) {
  last_ = mark;
  if (size_ > 0) {
    const Mark& kept = marks_[size_ - 1];
    const auto room = static_cast<double>(marks_.size());
    if (mark.amount - kept.amount < amount() / room && mark.time - kept.time < time() / room) {
      return false;
    }
  }
  if (size_ == marks_.size()) {
    const auto hole = [&](std::size_t i) {
      return (marks_[i + 1].amount - marks_[i - 1].amount) * time() +
             (marks_[i + 1].time - marks_[i - 1].time) * amount();
    };
    std::size_t least_missed = 1;
    for (std::size_t i = 2; i + 1 < size_; ++i) {
      if (hole(i) < hole(least_missed)) least_missed = i;
    }
    const auto rest = std::span(marks_).subspan(least_missed);
    std::shift_left(rest.begin(), rest.end(), 1);
    --size_;
  }
  marks_[size_++] = mark;
  return true;
}

void History::insert_time(double amount, double time) {
  for (Mark& mark : std::span(marks_).first(size_)) {
    if (mark.amount > amount) mark.time += time;
  }
  if (last_.amount > amount) last_.time += time;
}

double History::amount_by(double time) const {
  const auto kept = std::span(marks_).first(size_);
  time += kept[0].time;
  const auto after = std::ranges::upper_bound(kept.subspan(1), time, {}, &Mark::time);
  const Mark from = after[-1];
  const Mark to = after == kept.end() ? last_ : *after;
  const double share =
      to.time > from.time ? std::clamp((time - from.time) / (to.time - from.time), 0.0, 1.0) : 1;
  return std::lerp(from.amount, to.amount, share) - kept[0].amount;
}

void History::cut(std::span<double> costs) const {
  const auto mark = [&](std::size_t i) { return i < size_ ? marks_[i] : last_; };
  const double width = amount() / static_cast<double>(costs.size());
  std::size_t next = 1;
  double target = marks_[0].amount;
  Mark edge = marks_[0];
  for (double& cost : costs) {
    target += width;
    while (next < size_ && marks_[next].amount < target) ++next;
    const Mark from = mark(next - 1);
    const Mark to = mark(next);
    // Prefer a nearby mark: interpolating correlates two blocks, so noise would look like a run.
    Mark end = target - from.amount < to.amount - target ? from : to;
    if (std::abs(end.amount - target) > width / 3 && to.amount > from.amount) {
      end = {target,
             std::lerp(from.time, to.time, (target - from.amount) / (to.amount - from.amount))};
    }
    cost = end.amount > edge.amount ? (end.time - edge.time) / (end.amount - edge.amount) : 0;
    edge = end;
  }
}

}  // namespace rankbar::detail
