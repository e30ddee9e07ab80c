#include "measure/cost_meter.hpp"

#include <algorithm>
#include <cmath>

#include "record/numbers.hpp"

namespace rankbar::detail {
namespace {

constexpr double steps_before_pauses = 8;  // needed to learn the usual gap
constexpr double gap_memory = 16;          // increments
/// A first step may be mostly warm-up, or not at all.
constexpr double first_step_variance = 0.1;

}  // namespace

void CostMeter::start_at(History::Mark mark) {
  first_ = mark;
  steps_ = 0;
  history_ = {};
  history_.add({mark.amount, 0});
  pauses_ = {};
}

void CostMeter::skip_to(double time, double position) {
  const double increments_so_far = std::max(1.0, increments());
  const bool are_steps = are_steps_;
  *this = CostMeter(time, skips_);
  are_steps_ = are_steps;
  drop_ = SpeedDrop({position, time});
  position_ = skipped_ = position;
  skipped_increments_ = increments_so_far;
}

void CostMeter::observe(double time, double position, bool may_have_skipped) {
  if (!(position > position_) || !std::isfinite(position)) return;
  const std::vector<History::Mark> slow = drop_.observe({position, time});
  // A drop that has another cause must not be found again, and taken for a skip, much later.
  if (!slow.empty() && !may_have_skipped) drop_ = SpeedDrop({position, time});
  if (slow.empty() || !may_have_skipped ||
      (skips_ == Skips::one_jump && (skipped_ > 0 || !drop_.was_one_jump()))) {
    measure(time, position - skipped_);
  } else {
    skip_to(slow.front().time, slow.front().amount);
    for (const History::Mark& mark : slow) measure(mark.time, mark.amount - skipped_);
    skipped_increments_ = std::max(0.0, skipped_increments_ + 1 - increments_);
  }
  position_ = position;
}

void CostMeter::measure(double time, double amount) {
  if (!(amount > last_.amount)) return;
  const History::Mark before = last_;
  last_ = {amount, std::max(time, before.time)};
  ++increments_;
  double gap = last_.time - before.time;
  if (increments_ == 1) {
    start_at(last_);
    return;
  }
  // Some frameworks compile again in their second or third step.
  if (increments_ <= 4 && has_cost() && 10 * gap < (amount - before.amount) * mean_cost())
    start_at(before);

  ++steps_;
  const double known = history_.time();
  if (has_cost()) {
    const double explained = (amount - before.amount) * mean_cost();
    gap -= planned_.take(before.amount, amount, std::max(0.0, gap - explained));
    const double usual = steps_ >= steps_before_pauses ? usual_gap_ : gap;
    gap -= pauses_.take(before.amount, std::max(0.0, gap - std::max(explained, usual_gap_)), usual,
                        history_);
    if (gap > 2 * usual_gap_) {
      long_gaps_ += gap;
      explained_gaps_ += std::min(gap, explained);
    }
  }
  usual_gap_ += (gap - usual_gap_) / std::min(steps_, gap_memory);
  const bool revised = history_.time() != known;
  const bool stored = history_.add({amount, history_.time() + gap});
  if (!(stored || revised) || !has_cost()) return;
  model_ = CostModel(history_, steps_);
  if (are_steps_) mix_ = WindowMix(history_, steps_);
}

bool CostMeter::has_pace(double now) const {
  constexpr double shortest_span = 0.3;
  constexpr double convincing_span = 2;
  const double span = last_.time - first_.time;
  return has_cost() && span >= shortest_span &&
         (span >= convincing_span || idle(now) <= 2 * span + 0.5);
}

std::optional<CostMeter::Prediction> CostMeter::predict(double now, double left) const {
  if (!has_cost()) return std::nullopt;
  const double horizon = std::min(left / history_.amount(), 1e6);
  CostModel::Prediction model = model_.predict(horizon);
  if (are_steps_) {
    // A first step that was slow shows a start that has yet to settle.
    const double slow_start =
        std::log((first_.time - opened_at_) / first_.amount / mean_cost() + 1e-9) - mix_.shift;
    model.shift = std::lerp(model.shift, mix_.shift, mix_.weight) -
                  0.3 * std::clamp(slow_start, 0.0, 1.0) / (1 + square(steps_ / 3));
    model.scatter.noise += square(0.7 * mix_.weight * mix_.error);
  }
  // Include the first increment if it clearly had no warm-up. That helps when steps are few.
  const double first = (first_.time - opened_at_) / first_.amount / mean_cost() - 1;
  const double first_share =
      (1 - standing_out(first, first_step_variance)) * first_.amount / amount();
  Prediction prediction{
      .cost = mean_cost() * std::exp(model.shift) * (1 + first_share * std::min(first, 1.0)),
      .scatter = model.scatter,
      .trend = model.trend,
      .steps = steps_,
      .pauses = {}};
  const double waited = std::max(0.0, idle(now));
  const double late = std::max(0.0, waited - usual_gap_);
  prediction.pauses = pauses_.predict(amount(), amount() + left, late, prediction.cost);

  planned_.add_to(prediction.pauses, amount(), amount() + left, late, prediction.cost);
  // If past long gaps ended in large increments (large files), count this wait as work too.
  const double overdue = std::max(0.0, late - prediction.pauses.expected_now);
  const double share_explained = long_gaps_ > 0 ? explained_gaps_ / long_gaps_ : 0;
  const double at_work = share_explained * std::min(overdue, history_.time());
  prediction.credit = waited - late + at_work;
  prediction.wait = wait_after(overdue - at_work);
  // After few steps, one that takes long may well be like those to come.
  if (are_steps_)
    prediction.cost *= 1 + std::min(overdue / history_.time(), 1.0) / (1 + square(steps_ / 8));
  return prediction;
}

std::optional<CostMeter::Prediction> CostMeter::guess(double now, double lost) const {
  const double step = last_.time - opened_at_ - lost;
  if (increments_ == 0 || step <= 0) return std::nullopt;
  const double waited = std::max(0.0, idle(now));
  // The first step of a solver or a trainer usually includes some of its start-up.
  return Prediction{.cost = step / amount() * (are_steps_ && lost == 0 ? 0.6 : 1),
                    .scatter = {.noise = first_step_variance},

                    .steps = 1,
                    .pauses = {},
                    .wait = wait_after(std::max(0.0, waited - step)),
                    .credit = std::min(waited, step)};
}

double CostMeter::speed(const Prediction& prediction) const {
  const double measured = prediction.cost * amount();
  const double overdue = prediction.wait / wait_after(1);
  return measured / (measured + overdue) / (prediction.cost + pauses_.overhead(amount()));
}

double CostMeter::lost(double now) const {
  if (!has_cost()) return 0;
  const double warm_up = std::max(0.0, first_.time - opened_at_ - first_.amount * mean_cost());
  const double late = std::max(0.0, idle(now) - usual_gap_);
  const double overdue =
      std::max(0.0, late - pauses_.predict(amount(), amount(), late, mean_cost()).expected_now);
  return warm_up + pauses_.outages() + overdue + wait_after(overdue);
}

}  // namespace rankbar::detail
