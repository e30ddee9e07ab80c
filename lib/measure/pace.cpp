#include "measure/pace.hpp"

#include <algorithm>
#include <cmath>

#include "eta/length.hpp"
#include "eta/steps_to_converge.hpp"
#include "record/numbers.hpp"

namespace rankbar::detail {
namespace {

/// Prior variance of the number of items in a piece of source, until pieces have been measured.
constexpr double piece_variance = 0.1;
/// A source that is overshot by less than this fraction is complete; the excess is rounding.
constexpr double source_leeway = 0.01;

bool has_previous_pass(const BarSample& bar) {
  return bar.previous && bar.previous->ended_at && !bar.previous->failed &&
         bar.previous->added > 0 && !bar.latest.is_printed;
}

/// From the rank's total, or else from its previous pass until the count clearly exceeds that.
std::optional<double> items_left(const BarSample& bar) {
  const Count count = bar.latest.count();
  if (bar.latest.total) return real(std::max<Count>(0, *bar.latest.total - count));
  if (!bar.previous || !has_previous_pass(bar)) return std::nullopt;
  return left_by_previous_pass(real(bar.previous->count()), real(count));
}

/// Blends in the duration of the previous pass. That matters at the start and with uneven costs. It
/// gets little weight if this pass clearly runs at another speed.
void blend_previous_pass(std::optional<CostMeter::Prediction>& prediction, double now, double left,
                         const BarSample& bar) {
  const auto items = items_left(bar);
  if (!bar.previous || !has_previous_pass(bar) || !items || left <= 0) return;
  const PassSample& before = *bar.previous;
  const double duration = (before.ended_at.value_or(0) - before.opened_at) *
                          (real(bar.latest.added) + *items) / real(before.added);
  if (duration <= 0) return;
  const double expected = duration - (now - bar.latest.opened_at);
  if (!prediction) {
    // The ETA counts down by one item at most, since this pass has shown no progress yet.
    const double cost = duration / (real(bar.latest.added) + *items) * *items / left;
    prediction = {
        .cost = cost,
        .scatter = {.noise = square(pass_to_pass)},
        .pauses = {},
        .credit = std::clamp(duration - expected, 0.0, cost * left / std::max(1.0, *items))};
    return;
  }
  const double work = expected + prediction->credit - prediction->pauses.sure -
                      prediction->pauses.likely_pauses - prediction->wait;
  if (work <= 0) return;
  const double own = prediction->scatter.noise + 3 * prediction->scatter.clear_run_variance();
  const double apart = std::log(work / left / prediction->cost);
  const double previous_variance =
      std::max(square(pass_to_pass * duration / work), square(apart) / 2 - own);
  const double weight = own / (own + previous_variance);
  prediction->cost *= std::exp(weight * apart);
  prediction->scatter.noise *= 1 - weight;
  prediction->scatter.run_variance *= 1 - weight;
}

}  // namespace

void Pace::observe(double time, const PassSample& pass) {
  is_printed_ = pass.is_printed;
  if (pass.work == Work::lockstep || pass.is_in_step) {
    items_.follow_steps();
    source_.follow_steps();
  }
  items_.plan_pauses(pass.planned_pauses, real(pass.initial));
  const double items_skipped = items_.skipped();
  // Items that slow down while their source does not have only become larger.
  const bool finely = 2 * source_.increments() > items_.increments();
  items_.observe(time, real(pass.added), !finely || source_.is_slower());
  const double covered = source_.position();
  const double skipped = source_.skipped();
  // After a resume, the first position includes the source that was covered before the resume.
  const bool resumed = pass.initial > 0 && covered == 0;
  if ((resumed || items_.skipped() != items_skipped) && pass.covered > covered)
    source_.skip_to(time, pass.covered);
  source_.observe(time, pass.covered);
  if (source_.skipped() != skipped) {
    pieces_ = {.items_before = items_.position(), .source_before = source_.position()};
  } else if (const double piece = source_.position() - covered; piece > 0) {
    pieces_.squares += square(in_flight()) / piece;
    pieces_.items += in_flight();
    pieces_.source = source_.position() - pieces_.source_before;
    ++pieces_.count;
  }
}

/// A resumed pass may have been given only the rest of its source. Its first items then account for
/// its first position, and nothing was skipped.
double Pace::skipped_source() const {
  const bool explained =
      !is_printed_ && pieces_.items > 0 &&
      source_.skipped() * pieces_.items <= 5 * std::max(1.0, pieces_.items_before) * pieces_.source;
  return explained ? 0 : source_.skipped();
}

void Pace::set_inner_bar(double now, const std::optional<InnerPass>& inner) {
  inner_ends_at_ = inner ? std::optional(now + inner->time_left) : std::nullopt;
  if (!inner || items_.increments() > 0) return;
  FirstItem item = first_item_.value_or(FirstItem{});
  if (inner->opened_at != item.inner.opened_at) item.lost_before = item.lost();
  item.ends_at = now + inner->time_left;
  item.inner = *inner;
  first_item_ = item;
}

std::optional<InnerPass> Pace::as_inner(double now, const BarSample& bar) const {
  if (bar.latest.solver.convergence.ends_the_work()) {
    const double left = eta_of(forecast_convergence(now, bar).futures).expected;
    return left > 0 ? std::optional(InnerPass{left, items_.lost(now), bar.latest.opened_at})
                    : std::nullopt;
  }
  const ForecastRecord forecast = measure(now, bar);
  const ForecastRecord::Own& own = forecast.own;
  const bool by_source = forecast.reals.source_cost.ranks > 0;
  const Moments& cost = by_source ? forecast.reals.source_cost : forecast.reals.item_cost;
  if (cost.ranks == 0 || own.basis == Basis::none || bar.latest.work == Work::queue) {
    return std::nullopt;
  }
  if (own.basis == Basis::pieces && own.piece == 0) return std::nullopt;
  return InnerPass{std::max(0.0, std::exp(cost.sum) * own.left + own.delay + own.likely_pauses),
                   first_item_ ? first_item_->lost() : (by_source ? source_ : items_).lost(now),
                   bar.latest.opened_at};
}

std::optional<InnerPass> Pace::inner_iterations(double now, const PassSample& pass) const {
  const std::optional<InnerProgress>& inner = pass.solver.inner;
  // Once steps have been measured, they say more about the next than its iterations do, unless
  // this one takes unusually long.
  const double spent = items_.idle(now);
  const auto usual = items_.predict(now, 1);
  if (!inner || inner->count < 2 || (usual && spent < usual->cost)) return std::nullopt;
  const auto steps =
      steps_to_converge(pass.solver.inner_descent, inner->convergence, inner->count, inner->count);
  if (!steps) return std::nullopt;
  return InnerPass{std::min(steps->median, steps->most) * spent / inner->count, 0, now - spent};
}

ForecastRecord Pace::forecast_convergence(double now, const BarSample& bar) const {
  const PassSample& pass = bar.latest;
  ForecastRecord forecast;
  forecast.own.basis = Basis::residual;
  forecast.counts.timed = 1;  // a rank that has no residual leaves the forecast to the others
  const bool has_converged_before =
      bar.previous && has_previous_pass(bar) && bar.previous->solver.descent.lowest <= 0;
  // A printed pass is first seen when it has already taken some steps.
  const double taken =
      real(pass.is_printed && pass.initial < 2 + pass.added ? pass.count() : pass.added);
  const auto steps = steps_to_converge(
      pass.solver.descent, pass.solver.convergence, real(pass.count()), taken,
      has_converged_before ? std::optional(real(bar.previous->added)) : std::nullopt);
  auto prediction = steps ? prediction_of(items_, now, steps->median, pass) : std::nullopt;
  if (!steps || !prediction || !std::isnormal(prediction->cost)) return forecast;
  // The steps of a relaxation get cheaper as it comes closer.
  const double mean_cost =
      (now - items_.idle(now) - pass.opened_at) / std::max(1.0, items_.amount());
  const double cost = prediction->cost * std::pow(std::min(1.0, prediction->cost / mean_cost), 0.3);
  const double rest = inner_ends_at_ ? *inner_ends_at_ - now
                                     : cost - std::min(cost, prediction->credit) + prediction->wait;
  forecast.futures = futures_of(*steps, cost, std::max(rest, cost / 10));
  return forecast;
}

Basis Pace::basis_of(const BarSample& bar) const {
  const PassSample& pass = bar.latest;
  const bool finely = source_.increments() > 0 && 2 * source_.increments() > items_.increments();
  if (pass.work == Work::queue) return finely ? Basis::source : Basis::items;
  const bool by_items = items_left(bar).has_value();
  if (!pass.source || !std::isfinite(*pass.source) ||
      source_.position() > *pass.source * (1 + source_leeway)) {
    return by_items ? Basis::items : Basis::none;
  }
  if (*pass.source == 0 && pass.added > 0) return by_items ? Basis::items : Basis::none;
  if (pass.total) return finely && source_.position() < *pass.source ? Basis::source : Basis::items;
  if (finely) return Basis::source;
  if (by_items) return Basis::items;
  return items_.increments() > 0 ? Basis::pieces : Basis::source;
}

void Pace::measure_yield(ForecastRecord& forecast) const {
  forecast.own.in_flight = to_peak(in_flight());
  if (pieces_.items <= 0) return;
  const double pieces = pieces_.count;
  const double covered = pieces_.source;
  const double spread = pieces_.squares / pieces_.items * covered / pieces_.items - 1;
  forecast.own.piece = to_peak(covered / pieces);
  forecast.reals.yield = Moments::of(std::log(pieces_.items) - std::log(covered));
  forecast.reals.yield_noise =
      (std::clamp(spread, 0.0, 4.0) + piece_variance / std::pow(pieces, 3)) /
      std::max(1.0, pieces - 1);
}

std::optional<CostMeter::Prediction> Pace::prediction_of(const CostMeter& meter, double now,
                                                         double left,
                                                         const PassSample& pass) const {
  if (auto prediction = meter.predict(now, left))
    return meter.has_pace(now) ? prediction : std::nullopt;
  if (first_item_ && &meter == &items_) {
    if (meter.increments() > 0) return meter.guess(now, first_item_->lost());
    CostMeter predicted(pass.opened_at);
    if (pass.solver.inner) predicted.follow_steps();  // the first needs the most iterations
    predicted.observe(std::max(now, first_item_->ends_at), 1);
    auto prediction = predicted.guess(now, first_item_->lost());
    if (prediction) {
      // The time left in this item is the inner bar's time left.
      const double rest = std::max(0.0, first_item_->ends_at - now);
      prediction->credit = std::max(0.0, prediction->cost - rest);
      prediction->wait = std::max(0.0, rest - prediction->cost);
    }
    return prediction;
  }
  if (pass.is_replayed) return meter.guess(now, 0);
  // If the first step was all warm-up, the second ends soon, so wait a little before guessing.
  const double waited = meter.idle(now);
  if (10 * waited < now - waited - pass.opened_at) return std::nullopt;
  // What comes soon after the start, or many items at once, may have been waiting in a buffer.
  if (now - waited - pass.opened_at < (items_.amount() <= 1 ? 1 : 10)) return std::nullopt;
  return meter.guess(now, 0);
}

void Pace::measure_items_too(ForecastRecord& forecast, double now, const BarSample& bar) const {
  ForecastRecord::Reals& reals = forecast.reals;
  reals.item_scatter = Scatter{reals.noise, reals.run_variance}.total();
  if (pieces_.count == 0) return;
  const double by_yield = to_peak(forecast.own.left * yield());
  const auto prediction =
      prediction_of(items_, now, items_left(bar).value_or(by_yield), bar.latest);
  if (!prediction || !std::isnormal(prediction->cost)) return;
  reals.item_cost = Moments::of(std::log(prediction->cost));
  reals.item_scatter = prediction->scatter.total();
}

ForecastRecord Pace::measure(double now, const BarSample& bar) const {
  const PassSample& pass = bar.latest;
  const bool queue = pass.work == Work::queue;
  ForecastRecord forecast;
  ForecastRecord::Own& own = forecast.own;
  own.basis = basis_of(bar);
  measure_yield(forecast);
  if (queue && !pass.total && bar.previous && bar.previous->ended_at && !bar.previous->failed) {
    forecast.counts.sized = 1;
    forecast.reals.length = real(bar.previous->added);
  }

  const CostMeter& meter = own.basis == Basis::source ? source_ : items_;
  const double source_left = pass.source.value_or(0) - source_.position();
  double left = meter.amount() / 2;  // a default, for a rank that cannot know what it has left
  if (!queue && own.basis == Basis::items) left = items_left(bar).value_or(0);
  if (!queue && own.basis == Basis::source) left = source_left;
  if (own.basis == Basis::pieces && pieces_.items > 0) {
    left = std::max(0.0, source_left * pieces_.items / pieces_.source - own.in_flight);
  }
  own.left = to_peak(left);
  left = own.left;

  auto prediction = prediction_of(meter, now, left, pass);
  if (!queue) blend_previous_pass(prediction, now, left, bar);
  if (!prediction || !std::isnormal(prediction->cost)) {
    if (meter.increments() == 0) own.delay = to_peak(wait_after(now - pass.opened_at));
    return forecast;
  }
  if (inner_ends_at_ && own.basis == Basis::items && left > 0) {
    // The present item lasts at least as long as the bar inside it.
    const double step = meter.increments() > 0 ? meter.position() / meter.increments() : 1;
    const double rest =
        prediction->cost * std::min(step, left) - prediction->credit + prediction->wait;
    prediction->wait += std::max(0.0, *inner_ends_at_ - now - rest);
  }
  (own.basis == Basis::source ? forecast.reals.source_cost : forecast.reals.item_cost) =
      Moments::of(std::log(prediction->cost));
  forecast.reals.noise = prediction->scatter.noise;
  forecast.reals.run_variance = prediction->scatter.run_variance;
  forecast.reals.trend = prediction->trend;
  own.steps = to_peak(prediction->steps);
  own.delay = to_peak(prediction->pauses.sure + prediction->wait) - to_peak(prediction->credit);
  own.likely_pauses = to_peak(prediction->pauses.likely_pauses);
  own.risk = to_peak(prediction->pauses.risk);
  forecast.reals.pausing = own.likely_pauses + own.risk > 0 ? 1 : 0;
  if (own.basis == Basis::source) measure_items_too(forecast, now, bar);
  if (queue) {
    forecast.reals.queue_speed =
        to_peak(meter.speed(*prediction) * (&meter == &items_ ? 1 : yield()));
  }
  return forecast;
}

}  // namespace rankbar::detail
