#include "measure/rate_meter.hpp"

#include <algorithm>

namespace rankbar::detail {
namespace {

constexpr double rate_window = 10;
constexpr double window_increments = 8;

}  // namespace

void RateMeter::observe(double time, double amount) {
  if (amount == last_.amount) return;
  const Mark before = last_;
  last_ = {time, amount, before.increments + 1};
  if (const auto slow = drop_.observe({amount, time}); !slow.empty()) {
    const double increments = last_.increments + 1 - static_cast<double>(slow.size());
    older_ = newer_ = {slow.front().time, slow.front().amount, increments};
    drop_ = SpeedDrop(slow.front());
  } else if (last_.increments == 2) {
    older_ = newer_ = before;
  } else if (time - newer_.time >= rate_window &&
             last_.increments - newer_.increments >= window_increments) {
    older_ = newer_;
    newer_ = last_;
  }
}

double RateMeter::rate(double now) const {
  const double span = last_.time - older_.time;
  constexpr double shortest_time = 0.05;  // a shorter span may be one burst out of a buffer
  if (span <= 0 || now - older_.time < shortest_time) return 0;
  const double usual_gap = span / (last_.increments - older_.increments);
  const double overdue = std::max(0.0, now - last_.time - 1.5 * usual_gap);
  return std::max(0.0, last_.amount - older_.amount) / (span + overdue);
}

}  // namespace rankbar::detail
