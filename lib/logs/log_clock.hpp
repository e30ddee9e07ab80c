#pragma once

#include <optional>
#include <utility>

#include "logs/group.hpp"

namespace rankbar::cli {

/// The wall time of a run, from the times that its program prints.
class LogClock {
 public:
  /// For the groups from Group::started to Group::duration. A date is as `date_in` gives it.
  /// `steps` is how far the position has last risen.
  void read(Group group, double value, double steps) {
    switch (group) {
      case Group::duration:
        duration_ = value;
        return;
      case Group::started:
        started_at_ = last_date_ = started_at_.value_or(value);
        return;
      case Group::timestamp:
        started_at_ = started_at_.value_or(value);
        last_date_ = value;
        seconds_ = value - *started_at_;
        return;
      case Group::clock:
        // Some clocks start again with each of the input's runs.
        if (std::exchange(has_clock_, true) && base_ + value < seconds_) base_ = *seconds_;
        seconds_ = base_ + value;
        return;
      case Group::inner_clock:  // it may be CPU time, which lags behind the other
        if (!has_clock_) seconds_ = value;
        return;
      case Group::inner_took:
        seconds_ = seconds_.value_or(0) + value;
        return;
      default:  // a step's time includes that of its inner iterations
        seconds_ = base_ += group == Group::step_ms ? steps * value / 1000 : value;
    }
  }

  /// Since the run began, at the last time that was printed.
  std::optional<double> seconds() const { return seconds_; }
  /// The same, or the time of the whole run if the program has given that.
  std::optional<double> elapsed() const { return duration_ ? duration_ : seconds_; }
  // These two are in the time zone of the log, which is not known.
  std::optional<double> started_at() const { return started_at_; }
  std::optional<double> last_date() const { return last_date_; }

 private:
  double base_ = 0;
  bool has_clock_ = false;
  std::optional<double> seconds_;
  std::optional<double> duration_;
  std::optional<double> started_at_;
  std::optional<double> last_date_;
};

}  // namespace rankbar::cli
