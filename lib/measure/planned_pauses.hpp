#pragma once

#include <array>
#include <tuple>

#include "measure/pauses.hpp"
#include "record/sample.hpp"

namespace rankbar::detail {

/// Measures the pauses that a program has announced, and predicts the rest of them.
class PlannedPauses {
 public:
  /// `offset` is the program's step at an amount of 0.
  void set(const PausePlan& plan, double offset) {
    std::tie(plan_, offset_) = std::tie(plan, offset);
  }

  /// The amount has risen from `from` to `to`, `excess` later than usual. Returns how much of that
  /// was a planned pause.
  double take(double from, double to, double excess);
  /// The arguments are as for Pauses::predict.
  void add_to(Pauses::Prediction& prediction, double at, double end, double late,
              double cost) const;

 private:
  struct Measured {
    double count = 0;
    double length = 0;
  };

  /// Of the pauses after the steps from `first` to `last`.
  double count_of(const PlannedPause& pause, double first, double last) const;

  PausePlan plan_{};
  double offset_ = 0;
  std::array<Measured, std::tuple_size_v<PausePlan>> measured_{};
};

}  // namespace rankbar::detail
