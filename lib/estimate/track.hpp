#pragma once

#include <numbers>
#include <optional>

#include "estimate/cost_model.hpp"
#include "estimate/history.hpp"
#include "estimate/pauses.hpp"

namespace rankbar::detail {

/// How much longer a standstill will last. This multiple has the least absolute error over the
/// whole of one, whatever its length.
constexpr double wait_after(double overdue) { return (std::numbers::sqrt2 - 1) * overdue; }

/// Follows one rising amount, items or source, and says what more of it will cost. It measures from
/// one increment to another, so whatever came before the first drops out.
class Track {
 public:
  explicit Track(double opened_at = 0) : opened_at_(opened_at), last_{0, opened_at} {}

  /// An amount that falls is ignored until it has made up the loss.
  void observe(double time, double amount);

  struct Outlook {
    double cost = 0;  // time that a unit will take, without pauses
    Scatter scatter;
    double tilt = 0;
    double steps = 0;  // increments that this rests on
    Pauses::Outlook pauses;
    double wait = 0;    // time until a standstill ends
    double credit = 0;  // time already spent on the next increment
  };

  /// What the next `left` units will take, from the second increment on.
  std::optional<Outlook> predict(double now, double left) const;

  /// The same from the first increment alone, of whose time `lost` will not recur.
  std::optional<Outlook> guess(double now, double lost) const;

  /// Units a second in the long run. It falls while an increment is overdue.
  double speed(const Outlook& outlook) const;

  /// Time that the same work would not take again: warm-up and outages, the present one included.
  double lost(double now) const;

  double increments() const { return increments_; }
  double amount() const { return last_.amount; }
  double idle(double now) const { return now - last_.time; }

 private:
  void start_at(History::Mark mark);
  bool paced() const { return history_.amount() > 0 && history_.time() > 0; }
  double mean_cost() const { return history_.time() / history_.amount(); }

  double opened_at_;
  History::Mark first_;  // the increment that ended the warm-up
  History::Mark last_;
  double increments_ = 0;
  double steps_ = 0;      // increments since `first_`
  double usual_gap_ = 0;  // between recent increments
  double long_gaps_ = 0;  // time in gaps well above the usual
  double repaid_ = 0;     // how much of it their increments made up for
  History history_;
  Pauses pauses_;
  CostModel model_;
};

}  // namespace rankbar::detail
