#pragma once

#include <optional>

#include "record/forecast_record.hpp"
#include "record/sample.hpp"

namespace rankbar::detail {

/// One rank's speed in one pass, from its first increment on, in constant memory.
class Pace {
 public:
  /// Samples may come at any rate, evenly or not.
  void observe(double time, const PassSample& pass);

  /// This rank's own figures, before `project`.
  ForecastRecord measure(double now, const BarSample& bar) const;

 private:
  struct Mark {
    double time = 0;
    double items = 0;
  };

  std::optional<Mark> first_;
  Mark last_;
  double increments_ = 0;
};

}  // namespace rankbar::detail
