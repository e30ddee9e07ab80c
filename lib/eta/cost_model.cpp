#include "eta/cost_model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "record/numbers.hpp"

namespace rankbar::detail {
namespace {

constexpr std::size_t row_length = CostModel::most_blocks;
constexpr std::size_t fewest_for_a_shape = 8;
constexpr std::size_t shortest_stretch = 2;  // one unusual block is not a change of speed
constexpr double tiny = 1e-9;

using Values = std::span<const double>;
using Row = std::array<double, row_length>;

double mean_of(Values values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / real(values.size());
}

/// The Allan variance: half the mean squared log ratio of each `width` blocks to the next. It
/// measures how badly each window would have predicted the following one.
double allan_variance(Values costs, std::size_t width) {
  const std::size_t stride = std::max<std::size_t>(1, width / 2);
  double sum = 0;
  double pairs = 0;
  for (std::size_t end = costs.size(); end >= 2 * width; end -= stride) {
    sum += square(std::log(mean_of(costs.subspan(end - width, width)) /
                           mean_of(costs.subspan(end - 2 * width, width))));
    ++pairs;
  }
  return sum / pairs / 2;
}

/// With independent costs the Allan variance falls as 1 / width. The excess is the run variance.
Scatter scatter_of(Values costs) {
  const std::size_t size = costs.size();
  if (size < 2) return {};
  const double mean = mean_of(costs);
  double fine = 0;
  for (std::size_t i = 1; i < size; ++i) fine += square((costs[i] - costs[i - 1]) / mean);
  fine /= 2 * real(size - 1);
  Scatter scatter{.noise = fine / real(size)};
  if (size < fewest_for_a_shape) return scatter;
  const double single = allan_variance(costs, 1);
  for (const std::size_t width : {(size + 8) / 8, size / 4}) {
    scatter.run_variance += (allan_variance(costs, width) - single / real(width)) / 2;
  }
  return scatter;
}

/// A shape fitted to the logarithms of the costs.
struct Shape {
  Row fitted{};
  double misfit = 0;           // sum of squares
  double size = 0;             // the step of the last change, or the whole rise of a drift
  double excess_variance = 0;  // variance since the last change, beyond twice that of the whole fit
};

double misfit_of(Values logs, const Row& fitted) {
  double sum = tiny;
  for (std::size_t i = 0; i < logs.size(); ++i) sum += square(logs[i] - fitted[i]);
  return sum;
}

/// A piecewise constant fit. Each `split` adds the edge that lowers the misfit most.
class Stretches {
 public:
  explicit Stretches(Values logs) : logs_(logs) {
    std::partial_sum(logs.begin(), logs.end(), sums_.begin() + 1);
    edge_[logs.size()] = true;
  }

  void split() {
    double best_gain = 0;
    std::size_t best = 0;
    for_each([&](std::size_t from, std::size_t to) {
      for (std::size_t at = from + 1; at < to && at + shortest_stretch <= logs_.size(); ++at) {
        const double gain = square(level(from, at) - level(at, to)) * real(at - from) *
                            real(to - at) / real(to - from);
        if (gain <= best_gain) continue;
        best_gain = gain;
        best = at;
      }
    });
    edge_[best] = true;
    last_ = std::max(last_, best);
  }

  Shape shape() const {
    Shape shape;
    for_each([&](std::size_t from, std::size_t to) {
      std::ranges::fill(std::span(shape.fitted).subspan(from, to - from), level(from, to));
    });
    shape.misfit = misfit_of(logs_, shape.fitted);
    if (last_ == 0) return shape;
    const double latest = shape.fitted[last_];
    shape.size = latest - shape.fitted[last_ - 1];
    for (const double value : logs_.subspan(last_)) shape.excess_variance += square(value - latest);
    shape.excess_variance = std::max(0.0, shape.excess_variance / real(logs_.size() - last_) -
                                              2 * shape.misfit / real(logs_.size()));
    return shape;
  }

  std::size_t last_start() const { return last_; }

 private:
  template <class Visit>
  void for_each(Visit visit) const {
    std::size_t from = 0;
    for (std::size_t to = 1; to <= logs_.size(); ++to) {
      if (!edge_[to]) continue;
      visit(from, to);
      from = to;
    }
  }
  double level(std::size_t from, std::size_t to) const {
    return (sums_[to] - sums_[from]) / real(to - from);
  }

  Values logs_;
  std::array<double, row_length + 1> sums_{};
  std::array<bool, row_length + 1> edge_{};
  std::size_t last_ = 0;
};

/// Fits one change of speed, or several (as after a slowdown) if they cut the misfit to a quarter.
std::pair<Shape, std::size_t> fit_changes(Values logs) {
  Stretches stretches(logs);
  stretches.split();
  std::pair best{stretches.shape(), stretches.last_start()};
  for (std::size_t changes = 2; changes <= logs.size() / fewest_for_a_shape; ++changes) {
    stretches.split();
    const Shape shape = stretches.shape();
    if (4 * shape.misfit < best.first.misfit) best = {shape, stretches.last_start()};
  }
  return best;
}

Shape fit_drift(Values logs) {
  const double size = real(logs.size());
  const double middle = (size - 1) / 2;
  double slope = 0;
  for (std::size_t i = 0; i < logs.size(); ++i) slope += (real(i) - middle) * logs[i];
  slope /= size * (size * size - 1) / 12;
  const double mean = mean_of(logs);
  Shape shape{.size = slope * size};
  for (std::size_t i = 0; i < logs.size(); ++i) shape.fitted[i] = mean + slope * (real(i) - middle);
  shape.misfit = misfit_of(logs, shape.fitted);
  return shape;
}

Scatter scatter_around(const Shape& shape, Values costs) {
  Row rest{};
  for (std::size_t i = 0; i < costs.size(); ++i) rest[i] = costs[i] * std::exp(-shape.fitted[i]);
  return scatter_of(Values(rest).first(costs.size()));
}

/// When costs come in runs, any shape looks significant until the next run reverses it. So a shape
/// must also be far larger than the scatter left around it. A real change of machine speed adds no
/// variance, so `excess_variance` also points to a run.
double shape_confidence(const Shape& shape, const Scatter& rest) {
  return standing_out(shape.size, square(10) * (std::max(0.0, rest.run_variance) + rest.noise +
                                                shape.excess_variance / 2));
}

}  // namespace

double Scatter::clear_run_variance(double ranks) const {
  // With independent costs, a rank's `run_variance` is off by about three times the noise.
  return std::max(0.0, run_variance - 3 * noise / std::sqrt(ranks));
}

double follow_drift(double rise, double horizon) {
  // Extrapolate linearly, but not much further ahead than the drift has been observed.
  const double ahead = horizon / 2 / (1 + horizon / 4);
  const double reached = rise / 2 - square(rise) / 24;  // the mean of an exponential is off centre
  return reached + std::copysign(std::log1p(std::abs(rise) * ahead), rise);
}

CostModel::CostModel(const History& history, double steps)
    : size_(static_cast<std::size_t>(
          std::clamp(std::min(steps, 4 + steps / 2), 1.0, real(row_length)))) {
  const double size = real(size_);
  const auto costs = std::span(blocks_).first(size_);
  history.cut(costs);
  for (double& cost : costs) cost = std::max(cost * history.amount() / history.time(), 1e-3);
  scatter_ = scatter_of(costs);

  if (size_ >= fewest_for_a_shape) {
    Row row{};
    std::ranges::transform(costs, row.begin(), [](double cost) { return std::log(cost); });
    const Values logs = Values(row).first(size_);
    const double flat = Stretches(logs).shape().misfit;
    const auto [change, start] = fit_changes(logs);
    const Shape drift = fit_drift(logs);

    // Odds against a steady cost, by Schwarz's criterion. A change's position adds a parameter.
    const auto odds = [&](const Shape& shape, double parameters) {
      return std::pow(flat / shape.misfit, (size - 3) / 2) / std::pow(size, parameters / 2);
    };
    const double change_odds = odds(change, 4);
    const double drift_odds = odds(drift, 3);
    const Scatter raw = scatter_;
    const auto weigh = [&](const Shape& shape, double shape_odds) {
      const double chance = shape_odds / (1 + change_odds + drift_odds);
      if (chance < 0.01) return 0.0;
      const Scatter rest = scatter_around(shape, costs);
      const double trust = chance * shape_confidence(shape, rest);
      scatter_.noise += trust * (rest.noise - raw.noise);
      scatter_.run_variance += trust * (rest.run_variance - raw.run_variance);
      return trust;
    };
    change_trust_ = weigh(change, change_odds);
    change_ = std::log(mean_of(costs.subspan(start)));
    change_blocks_ = real(size_ - start);
    drift_trust_ = weigh(drift, drift_odds);
    drift_ = drift.size;
  }
  // A few steps may agree by chance, so add a prior: one extra step that is off by a third.
  scatter_.noise = (scatter_.noise * (size - 1) + 0.1 / steps) / size;
}

CostModel::Prediction CostModel::predict(double horizon) const {
  const double size = real(size_);
  const double drifted = follow_drift(drift_, horizon);
  // A change by more than a factor of two is usually temporary. Apply it in full only once it has
  // lasted for half of the remaining work, or for most of the history.
  const double mild = std::clamp(change_, -std::numbers::ln2, std::numbers::ln2);
  const double share = change_blocks_ / size;
  const double lasting = std::min(1.0, std::max(2 * share / (horizon + tiny), 4 * share - 2));
  const double changed = std::lerp(mild, change_, lasting);

  // Within a run, the near future is more like the near past than like the mean.
  const double memory = std::clamp(horizon * size / 2, 1.0, size);
  const double decay = std::exp(-1 / memory);
  double recent = 0;
  double weight = 0;
  for (const double cost : Values(blocks_).first(size_)) {
    recent = recent * decay + cost;
    weight = weight * decay + 1;
  }
  const double run_variance = scatter_.clear_run_variance();
  const double in_a_run =
      run_variance / 2 / (run_variance + scatter_.noise * size / (2 * memory) + tiny);
  const double steady = in_a_run * std::log(recent / weight);

  const double steady_trust = 1 - change_trust_ - drift_trust_;
  const double shift = steady_trust * steady + change_trust_ * changed + drift_trust_ * drifted;
  Prediction prediction{shift, scatter_, steady_trust * drift_};
  prediction.scatter.noise *= 1 + change_trust_ * (size / change_blocks_ - 1) + drift_trust_ * 3;
  // Add variance where the shapes disagree, and because a cost that has moved may move again.
  prediction.scatter.noise +=
      steady_trust * square(steady - shift) +
      change_trust_ * (square(changed - shift) + square(0.1 * changed)) +
      drift_trust_ * (square(drifted - shift) + square(0.7 * (drifted - drift_ / 2)));
  return prediction;
}

}  // namespace rankbar::detail
