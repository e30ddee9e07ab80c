#include "estimate/pace.hpp"

#include <algorithm>

namespace rankbar::detail {

void Pace::observe(double time, const PassSample& pass) {
  const auto items = static_cast<double>(pass.added);
  if (items == last_.items) return;
  last_ = {time, items};
  if (first_) {
    ++increments_;
  } else {
    first_ = last_;
  }
}

ForecastRecord Pace::measure(double now, const BarSample& bar) const {
  const PassSample& pass = bar.latest;
  const auto count = static_cast<double>(pass.count());
  ForecastRecord forecast;
  if (pass.total) {
    forecast.reals.left = std::max(0.0, static_cast<double>(*pass.total) - count);
  } else if (pass.source && pass.covered > 0 && pass.work != Work::queue) {
    forecast.counts.sized = 1;
    forecast.reals.length = count * std::max(1.0, *pass.source / pass.covered);
    forecast.reals.left = forecast.reals.length - count;
  }
  if (!first_ || last_.items <= first_->items || last_.time <= first_->time) return forecast;

  const double span = last_.time - first_->time;
  const double overdue = std::max(0.0, now - last_.time - 1.5 * span / increments_);
  const double speed = (last_.items - first_->items) / (span + overdue);
  forecast.counts.paced = 1;
  forecast.reals.speed = speed;
  forecast.reals.noise = speed * speed * 0.25 / increments_;
  return forecast;
}

}  // namespace rankbar::detail
