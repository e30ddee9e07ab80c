#include "measure/source_monitor.hpp"

#include <algorithm>

#include "record/numbers.hpp"

namespace rankbar::detail {

void SourceMonitor::observe(double time, const PassSample& pass) {
  constexpr double least_share = 1e-3;  // of the mean source per item so far
  const Position now{time, real(pass.added), pass.covered, pass.positions_given};
  if (now.items > counted_.items) counted_ = now;
  if (!pass.source || pass.covered >= *pass.source) {
    advanced_ = now;
    return;
  }
  const double items = now.items - advanced_.items;
  const double usual =
      (advanced_.covered - first_.covered) / std::max(1.0, advanced_.items - first_.items);
  if (now.covered - advanced_.covered <= std::max(0.0, least_share * usual * items)) return;
  if (advances_++ == 0) first_ = now;
  most_items_ = std::max(most_items_, items);
  advanced_ = now;
}

std::optional<double> SourceMonitor::stuck_for() const {
  // A program that has stopped giving its position may be inside one large file.
  const bool still_reported = counted_.covered != advanced_.covered ||
                              counted_.positions_given != advanced_.positions_given;
  const double time = counted_.time - advanced_.time;
  const bool stuck = advances_ >= 3 && still_reported && time >= 2 &&
                     counted_.items - advanced_.items > 10 * std::max(1.0, most_items_);
  return stuck ? std::optional(time) : std::nullopt;
}

}  // namespace rankbar::detail
