#include "status/earlier_run.hpp"

#include <algorithm>
#include <cmath>

#include "record/numbers.hpp"
#include "record/pass_totals.hpp"
#include "status/validity.hpp"

namespace rankbar::detail {
namespace {

/// Below this weight, an earlier run is no ground for a figure that this run cannot give itself.
constexpr double weight_to_stand_alone = 0.5;

/// The factor from the median to each end of an 80% range.
double range_factor(const Expectation& expected) { return std::exp(1.28 * expected.spread); }

/// As in OwnEstimate.
double range_of(const BarStatus& bar) {
  const double low = bar.eta_low.value_or(0);
  return low > 0 ? std::log(bar.eta_high.value_or(low) / low) : 0;
}

void apply_to_bar(const Expectation& expected, const Expectation::Bar& earlier, BarStatus& bar) {
  const bool stands_alone = expected.weight >= weight_to_stand_alone;
  if (!bar.eta && !stands_alone) return;
  blend_eta(expected, earlier.left, bar);
  if (!stands_alone || earlier.count <= 1 || (bar.total && !bar.estimated)) return;
  bar.total = std::max(bar.count, to_count(earlier.count));
  bar.estimated = true;
  if (!bar.fraction) bar.fraction = fraction_by_count(bar);
}

}  // namespace

void blend_eta(const Expectation& expected, double left, BarStatus& bar) {
  // The surer the bar is of its own estimate, the better the earlier run must fit to replace that.
  const double tolerance = bar.eta ? 0.03 + 1.25 * range_of(bar) : HUGE_VAL;
  const double weight =
      std::min(expected.weight, 1 / (1 + std::pow(expected.misfit / tolerance, 8)));
  const auto blend = [&](std::optional<double>& own, double remembered) {
    own = std::lerp(own.value_or(remembered), remembered, weight);
  };
  blend(bar.eta, left);
  blend(bar.eta_low, left / range_factor(expected));
  blend(bar.eta_high, left * range_factor(expected));
  bar.remembered = true;
}

BarProgress progress_in(const BarStatus& bar, const PassRecord& pass,
                        const Convergence& convergence) {
  const bool only_covers = pass.counts.fractional > 0 || (bar.count == 0 && pass.peaks.source);
  const double source = work_of(pass) == Work::shard ? pass.reals.source : *pass.peaks.source;
  const auto total = pass.counts.fractional > 0 ? std::nullopt : given_total_of(pass);
  const bool ended = pass.running() == 0;
  return {.position = {bar.pass, ended, only_covers ? bar.fraction.value_or(0) : real(bar.count)},
          .length = total ? real(*total) : convergence.target.value_or(source),
          .is_counted_length = total.has_value(),
          .ranks = bar.ranks,
          .count_before = bar.previous && !only_covers ? real(bar.previous->count) : -1,
          .is_complete = ended && bar.fraction.value_or(1) >= 1 && pass.counts.stopped == 0,
          .estimate = {bar.eta.value_or(0), range_of(bar)},
          .converges = convergence.target.has_value()};
}

void apply_expectation(const Expectation& expected, Status& status) {
  if (!expected.left) return;
  // What follows the bar that ends last takes as long as it did before.
  double after = *expected.left;
  double last = 0;
  double last_high = 0;
  double last_low = 0;
  for (BarStatus& bar : status.bars) {
    const auto earlier = expected.bars.find(bar.name);
    if (earlier == expected.bars.end() || bar.state != State::running) continue;
    apply_to_bar(expected, earlier->second, bar);
    if (!bar.eta) continue;
    after = std::min(after, std::max(0.0, *expected.left - earlier->second.left));
    last = std::max(last, *bar.eta);
    last_low = std::max(last_low, bar.eta_low.value_or(0));
    last_high = std::max(last_high, bar.eta_high.value_or(0));
  }
  if (expected.weight < weight_to_stand_alone || !expected.covers_the_job) return;
  status.eta = last + after;
  status.eta_low = last_low + after / range_factor(expected);
  status.eta_high = last_high + after * range_factor(expected);
}

}  // namespace rankbar::detail
