#include "measure/planned_pauses.hpp"

#include <algorithm>
#include <cmath>

namespace rankbar::detail {

double PlannedPauses::count_of(const PlannedPause& pause, double first, double last) const {
  if (pause.period < 1) return 0;
  return std::max(0.0, std::floor((last + offset_) / pause.period) -
                           std::floor((first - 1 + offset_) / pause.period));
}

double PlannedPauses::take(double from, double to, double excess) {
  // Of pauses that come together, the one that is least known gets what the others leave.
  Measured* least_known = nullptr;
  double count = 0;
  double others = 0;
  for (std::size_t i = 0; i < plan_.size(); ++i) {
    const double due = count_of(plan_.at(i), from, to - 1);
    others += due * measured_.at(i).length;
    if (due > 0 && (least_known == nullptr || measured_.at(i).count < least_known->count)) {
      least_known = &measured_.at(i);
      count = due;
    }
  }
  if (least_known == nullptr) return 0;
  const double length = std::max(0.0, excess - others + count * least_known->length) / count;
  least_known->length += (length - least_known->length) / std::min(++least_known->count, 8.0);
  return excess;
}

void PlannedPauses::add_to(Pauses::Prediction& prediction, double at, double end, double late,
                           double cost) const {
  for (std::size_t i = 0; i < plan_.size(); ++i) {
    const PlannedPause& pause = plan_.at(i);
    const bool is_known = measured_.at(i).count > 0;
    const bool is_under_way = count_of(pause, at, at) > 0;
    const double length = is_known ? measured_.at(i).length
                                   : std::max(pause.likely_steps * cost, is_under_way ? late : 0);
    const double later = count_of(pause, at + 1, end);
    if (is_under_way) prediction.expected_now += length;
    (is_known ? prediction.sure : prediction.likely_pauses) +=
        later * length + (is_under_way ? std::max(0.0, length - late) : 0);
    if (!is_known)
      prediction.risk +=
          (later + (is_under_way ? 1 : 0)) * std::max(length, pause.most_steps * cost - length);
  }
}

}  // namespace rankbar::detail
