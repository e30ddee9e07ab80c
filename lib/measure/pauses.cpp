#include "measure/pauses.hpp"

#include <algorithm>
#include <cmath>

#include "record/numbers.hpp"

namespace rankbar::detail {
namespace {

constexpr double alike = 3;        // pauses within this factor may have the same cause
constexpr double least_pause = 5;  // in usual gaps
constexpr double leeway = 0.1;     // of a period

/// Whether a pause seen once is more likely periodic than an outage. Outages occur anywhere, while
/// the first checkpoint comes early, and checkpoints cost less than the work between them. With
/// periods log-uniform over two orders of magnitude, the odds are 1 / (ln 100 * `share_before`).
bool likely_to_recur(double share_before, double overhead) {
  return std::log(100.0) * share_before * (1 + square(2 * overhead)) < 1;
}

}  // namespace

bool Pauses::Series::due(double at) const {
  if (count == 0 || lapsed(at)) return false;
  const double periods = (at - last) / period;
  return periods > 0.5 && std::abs(periods - std::round(periods)) <= leeway;
}

/// A series of three or more pauses may miss one before it lapses.
bool Pauses::Series::lapsed(double at) const {
  return at - last > ((count > 2 ? 2 : 1) + leeway) * period;
}

double Pauses::take(double at, double excess, double usual, History& history) {
  double rest = excess;
  for (Series& series : series_) {
    if (!series.due(at) || rest * alike < series.length) continue;
    const bool fits = rest <= alike * series.length;
    if (!fits && series.count < 2) continue;
    // A longer pause may include this one, as when a checkpoint follows a validation.
    const double length = fits ? rest : series.length;
    const double weight = 1 / std::min(++series.count, 8.0);
    const double interval = (at - series.last) / std::round((at - series.last) / series.period);
    series.period += weight * (interval - series.period);
    series.length += weight * (length - series.length);
    series.last = at;
    rest -= length;
  }

  Series* slot = &*std::ranges::min_element(series_, {}, [&](const Series& series) {
    return std::pair(series.count > 1 && !series.lapsed(at), series.length);
  });
  const bool seen_similar = std::ranges::any_of(series_, [&](const Series& series) {
    return series.count == 1 && rest <= alike * series.length && series.length <= alike * rest;
  });
  if (rest > alike * ordinary_ && rest > least_pause * usual && !seen_similar) {
    *slot = {.count = 1, .last = at, .period = at, .length = rest};
    return excess;
  }
  if (rest > ordinary_) {
    ordinary_ = rest;
    restore_ordinary_gaps(history);
  }
  return excess - rest;
}

void Pauses::restore_ordinary_gaps(History& history) {
  for (Series& series : series_) {
    if (series.count == 0 || series.count > 2 || series.length > alike * ordinary_) continue;
    history.insert_time(series.last, series.length);
    if (series.count == 2) history.insert_time(series.last - series.period, series.length);
    series = {};
  }
}

Pauses::Prediction Pauses::predict(double at, double end, double late, double cost) const {
  Prediction prediction;
  for (const Series& series : series_) {
    if (series.count == 0 || series.lapsed(at)) continue;
    const bool inside = series.due(at) && late > ordinary_;
    // A pause that falls on the very end comes after the bar has finished.
    const double from = inside ? at : std::max(series.last, at - series.period);
    double time =
        std::max(0.0, std::ceil((end - from) / series.period - leeway / 10) - 1) * series.length;
    if (inside) {
      time += std::max(0.0, series.length - late);
      prediction.expected_now += series.length;
    }
    // The costliest items of a heavy tail can look periodic by chance, but they stand out less.
    const bool distinct = series.length > alike * alike * ordinary_;
    const double seen = series.count + (inside && late * alike > series.length ? 1 : 0);
    if (seen >= (distinct ? 2 : 4)) {
      prediction.sure += time;
    } else if (seen > 1 || (distinct && likely_to_recur(series.last / end,
                                                        series.length / (series.period * cost)))) {
      prediction.likely_pauses += time;
    } else {
      prediction.risk += time;
    }
  }
  // An unusually long standstill that no series explains may have only just begun.
  if (late - prediction.expected_now > alike * ordinary_)
    prediction.risk += late - prediction.expected_now;
  return prediction;
}

double Pauses::outages() const {
  double sum = 0;
  for (const Series& series : series_) sum += series.count == 1 ? series.length : 0;
  return sum;
}

double Pauses::overhead(double at) const {
  double sum = 0;
  for (const Series& series : series_) {
    if (series.count > 1 && !series.lapsed(at)) sum += series.length / series.period;
  }
  return sum;
}

}  // namespace rankbar::detail
