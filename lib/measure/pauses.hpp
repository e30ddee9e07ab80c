#pragma once

#include <array>
#include <optional>

#include "eta/history.hpp"

namespace rankbar::detail {

/// Keeps pauses far longer than any ordinary gap out of a History. Pauses at even intervals are
/// predicted to recur, and a single one is an outage. A pause that later proves to be only a costly
/// item is put back into the History.
class Pauses {
 public:
  /// The increment after `at` came `excess` later than its size explains. `usual` is the usual
  /// time between increments. Returns how much of the excess is a pause.
  double take(double at, double excess, double usual, History& history);

  struct Prediction {
    double sure = 0;           // time in future pauses that are certain
    double likely_pauses = 0;  // time in pauses that are likely, but not certain
    double risk = 0;           // time in pauses that are unlikely
    double expected_now = 0;   // length of the predicted pauses that the rank is in now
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
    double count = 0;  // 0 if the slot is free
    double last = 0;
    double period = 0;  // after one pause, the progress that came before it
    double length = 0;

    bool due(double at) const;
    bool lapsed(double at) const;
  };

  void restore_ordinary_gaps(History& history);

  std::array<Series, 4> series_{};
  double ordinary_ = 0;  // the longest excess that was not treated as a pause
};

}  // namespace rankbar::detail
