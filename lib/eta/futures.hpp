#pragma once

// The job ends when its last rank does. Each rank draws its time left in a few futures, and the
// merge keeps the latest in each, which gives draws of the job's end at any number of ranks.

#include "record/forecast_record.hpp"

namespace rankbar::detail {

struct Eta {
  double expected = 0;
  double low = 0;  // `low` and `high` bound an 80% range
  double high = 0;
};

/// One rank's time left: log-normal work, and time that comes on top of it.
struct TimeLeft {
  double work = 0;  // median
  double own_variance = 0;
  double common_variance = 0;
  double delay = 0;          // negative where some of the work is in flight
  double likely_pauses = 0;  // comes on top in all but the best futures
  double risk = 0;           // and this in the worst

  double median() const;
};

/// The same rank always draws the same quantiles, so the result moves only when its inputs do.
ForecastRecord::Futures draw_futures(const TimeLeft& time, int rank);

Eta eta_of(ForecastRecord::Futures futures);

}  // namespace rankbar::detail
