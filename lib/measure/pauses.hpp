#pragma once

#include <array>
#include <optional>

#include "eta/history.hpp"

namespace rankbar::detail {

/// Keeps pauses that dwarf every ordinary gap out of a history. Those that come at even intervals
/// are put on a schedule, one that stays alone is an outage, and those that prove to be merely the
/// tail of the items' costs are handed back.
class Pauses {
 public:
  /// The increment after `at` came `excess` later than its size explains. `usual` is the usual
  /// time between increments. Returns how much of the excess is a pause.
  double take(double at, double excess, double usual, History& history);

  struct Prediction {
    double sure = 0;           // time in pauses to come
    double likely_pauses = 0;  // in those that are likely, but not sure
    double risk = 0;           // in those that are not likely
    double excused = 0;        // how much of the present wait is a pause that was due
  };

  /// For the progress from `at` to `end`. The next increment is `late` by this much, and a unit of
  /// progress takes `cost`.
  Prediction predict(double at, double end, double late, double cost) const;

  /// The time that scheduled pauses add to a unit of progress.
  double overhead(double at) const;

  /// The time in pauses that have not recurred.
  double outages() const;

 private:
  struct Series {
    double count = 0;  // none: the slot is free
    double last = 0;
    double period = 0;  // after one pause, the progress that came before it
    double length = 0;

    bool due(double at) const;
    bool lapsed(double at) const;
  };

  void hand_back_ordinary(History& history);

  std::array<Series, 4> series_{};
  double ordinary_ = 0;  // the longest excess that was no pause
};

}  // namespace rankbar::detail
