#include "eta/window_mix.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "record/numbers.hpp"

namespace rankbar::detail {

WindowMix::WindowMix(const History& history, double steps) {
  constexpr std::size_t windows = 7;  // each half as long as the one before
  constexpr int trials = 12;
  constexpr double least_error = 0.01;
  const double whole = history.time();
  const auto log_cost = [&](double from, double to, double amount_by_to) {
    const double share = (amount_by_to - history.amount_by(from)) / history.amount();
    return std::log((to - from) / whole / std::max(share, 1e-12));
  };

  std::array<double, windows> errors{};
  const double ahead = whole * std::max(0.3, 1 / steps);
  double trial_weights = 0;
  for (int trial = 0; trial < trials && steps >= 3; ++trial) {
    const double origin =
        std::lerp(whole * std::max(0.25, 1 / steps), whole - ahead, trial / (trials - 1.0));
    const double outcome = log_cost(origin, origin + ahead, history.amount_by(origin + ahead));
    const double amount = history.amount_by(origin);
    const double recency = square(origin / whole);
    trial_weights += recency;
    double window = origin;
    for (double& sum : errors) {
      sum += recency * std::abs(log_cost(origin - window, origin, amount) - outcome);
      window /= 2;
    }
  }

  double weights = 0;
  double window = whole;
  for (std::size_t i = 0; i < windows; ++i, window /= 2) {
    const double own_error = trial_weights > 0 ? errors.at(i) / trial_weights : 0;
    const double skill = std::pow(own_error + least_error, -6);
    weights += skill;
    shift += skill * log_cost(whole - window, whole, history.amount());
    error += skill * own_error;
  }
  shift /= weights;
  error /= weights;
  const double error_of_mean = trial_weights > 0 ? errors[0] / trial_weights : 0;
  weight =
      std::clamp(0.35 + std::log((error_of_mean + least_error) / (error + least_error)), 0.0, 0.8);
}

}  // namespace rankbar::detail
