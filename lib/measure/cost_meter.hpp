#pragma once

#include <numbers>
#include <optional>

#include "eta/cost_model.hpp"
#include "eta/history.hpp"
#include "eta/window_mix.hpp"
#include "measure/pauses.hpp"
#include "measure/planned_pauses.hpp"
#include "measure/speed_drop.hpp"

namespace rankbar::detail {

/// How much longer a standstill is expected to last. This factor minimises the absolute error
/// summed over the whole standstill, whatever its length.
constexpr double wait_after(double overdue) { return (std::numbers::sqrt2 - 1) * overdue; }

/// Measures the cost (time per unit) of one rising amount, items or source, and predicts the rest.
/// It measures between increments, so the warm-up before the first one is excluded.
class CostMeter {
 public:
  /// Which fast starts are treated as a resume that skips finished work. Small items come in runs,
  /// which look fast, so for a source only a single jump qualifies.
  enum class Skips { any, one_jump };

  explicit CostMeter(double opened_at = 0, Skips skips = Skips::any)
      : skips_(skips), opened_at_(opened_at), last_{0, opened_at}, drop_({0, opened_at}) {}

  /// A position that falls is ignored until it exceeds its earlier maximum.
  void observe(double time, double position, bool may_have_skipped = true);
  /// Says that the increments are the steps of a solver or a trainer, and not independent items.
  void follow_steps() { are_steps_ = true; }
  /// `before` is the count at which the position was 0.
  void plan_pauses(const PausePlan& plan, double before) { planned_.set(plan, before + skipped_); }
  bool is_slower() const { return drop_.is_slower(); }
  /// Starts afresh at a position that was reached without work.
  void skip_to(double time, double position);

  struct Prediction {
    double cost = 0;  // time that a unit will take, without pauses
    Scatter scatter;
    double trend = 0;
    double steps = 0;  // increments that the prediction is based on
    Pauses::Prediction pauses;
    double wait = 0;    // time until a standstill ends
    double credit = 0;  // time already spent on the next increment
  };

  /// What the next `left` units will take, from the second increment on.
  std::optional<Prediction> predict(double now, double left) const;

  /// Whether the increments so far span enough time to be more than one burst.
  bool has_pace(double now) const;

  /// As `predict`, from the first increment alone. `lost` of that increment's time will not recur.
  std::optional<Prediction> guess(double now, double lost) const;

  /// Units a second in the long run. It falls while an increment is overdue.
  double speed(const Prediction& prediction) const;

  /// Time that the same work would not take again: warm-up and outages, the present one included.
  double lost(double now) const;

  /// Includes the skipped increments.
  double increments() const { return increments_ + skipped_increments_; }
  /// position = skipped + amount, where the amount is the progress measured since the skip.
  double position() const { return position_; }
  double skipped() const { return skipped_; }
  double amount() const { return last_.amount; }
  /// Whether a cost has been measured between two increments.
  bool has_cost() const { return history_.amount() > 0 && history_.time() > 0; }
  double idle(double now) const { return now - last_.time; }

 private:
  void measure(double time, double amount);
  void start_at(History::Mark mark);
  double mean_cost() const { return history_.time() / history_.amount(); }

  Skips skips_;
  double opened_at_;
  History::Mark first_;  // the increment that ended the warm-up
  History::Mark last_;
  double increments_ = 0;
  double steps_ = 0;           // increments since `first_`
  double usual_gap_ = 0;       // between recent increments
  double long_gaps_ = 0;       // time in gaps well above the usual
  double explained_gaps_ = 0;  // how much of that time the increments' sizes explain
  History history_;
  Pauses pauses_;
  PlannedPauses planned_;
  bool are_steps_ = false;
  CostModel model_;
  WindowMix mix_;
  SpeedDrop drop_;
  double position_ = 0;
  double skipped_ = 0;
  double skipped_increments_ = 0;
};

}  // namespace rankbar::detail
