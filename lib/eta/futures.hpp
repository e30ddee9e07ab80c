#pragma once

// The job ends when its last rank does. Each rank draws a few random samples of its time left,
// called futures. Their elementwise maximum over the ranks samples the job's time left.

#include "record/forecast_record.hpp"

namespace rankbar::detail {

struct Eta {
  double expected = 0;
  double low = 0;  // `low` and `high` bound an 80% range
  double high = 0;
};

/// One rank's time left: a log-normal time for the work, plus delays.
struct TimeLeft {
  double work = 0;  // median
  double own_variance = 0;
  double common_variance = 0;
  double delay = 0;          // negative where some of the work is in flight
  double likely_pauses = 0;  // added in all but the best quarter of the futures
  double risk = 0;           // added in the worst quarter

  double median() const;
};

/// The same rank always draws the same quantiles, so the result moves only when its inputs do.
ForecastRecord::Futures draw_futures(const TimeLeft& time, int rank);

Eta eta_of(ForecastRecord::Futures futures);

}  // namespace rankbar::detail
