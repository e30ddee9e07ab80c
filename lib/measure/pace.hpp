#pragma once

#include <algorithm>
#include <optional>

#include "measure/cost_meter.hpp"
#include "record/forecast_record.hpp"
#include "record/sample.hpp"

namespace rankbar::detail {

/// An inner bar's estimate, for the bar that encloses it: steps inside an epoch, for example.
struct InnerPass {
  double time_left = 0;
  double lost = 0;  // time that its next pass will not need
  double opened_at = 0;
};

/// One rank's own figures for one pass, in constant memory.
class Pace {
 public:
  explicit Pace(double opened_at = 0)
      : items_(opened_at), source_(opened_at, CostMeter::Skips::one_jump) {}

  /// Samples may come at any rate, evenly or not.
  void observe(double time, const PassSample& pass);

  /// `inner` is the bar that runs inside this bar's current item, if it has an ETA.
  void set_inner_bar(double now, const std::optional<InnerPass>& inner);
  std::optional<InnerPass> as_inner(double now, const BarSample& bar) const;

  /// This rank's own figures, before `project`.
  ForecastRecord measure(double now, const BarSample& bar) const;

  /// In place of `measure` and `project`, for a pass that ends by converging.
  ForecastRecord forecast_convergence(double now, const BarSample& bar) const;
  /// The iterations that a solver says it is making inside its present step, as an inner bar.
  std::optional<InnerPass> inner_iterations(double now, const PassSample& pass) const;

  // Progress that was not work.
  double skipped_items() const { return items_.skipped(); }
  double skipped_source() const;

 private:
  /// The items in each piece of source that has been covered, after any that was skipped.
  struct Pieces {
    double items_before = 0;
    double source_before = 0;
    double count = 0;
    double items = 0;
    double source = 0;
    double squares = 0;  // sum of items^2 / source
  };

  /// The first item's duration, as predicted from the bars nested inside it.
  struct FirstItem {
    double ends_at = 0;
    InnerPass inner;         // the latest inner bar
    double lost_before = 0;  // time lost in earlier inner bars

    /// The maximum, not the sum: each inner bar has some start-up time that does recur.
    double lost() const { return std::max(inner.lost, lost_before); }
  };

  Basis basis_of(const BarSample& bar) const;
  double in_flight() const { return items_.position() - pieces_.items_before - pieces_.items; }
  /// Items in a unit of source, those in flight included.
  double yield() const { return (pieces_.items + in_flight()) / pieces_.source; }
  void measure_yield(ForecastRecord& forecast) const;
  /// Adds the cost of an item to a forecast that is based on the source.
  void measure_items_too(ForecastRecord& forecast, double now, const BarSample& bar) const;
  std::optional<CostMeter::Prediction> prediction_of(const CostMeter& meter, double now,
                                                     double left, const PassSample& pass) const;

  CostMeter items_;
  CostMeter source_;
  Pieces pieces_;
  bool is_printed_ = false;
  std::optional<FirstItem> first_item_;
  std::optional<double> inner_ends_at_;
};

}  // namespace rankbar::detail
