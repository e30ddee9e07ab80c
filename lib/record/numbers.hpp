#pragma once

// Small pieces of arithmetic that the estimator's parts share.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <numbers>

namespace rankbar::detail {

constexpr double real(std::integral auto count) { return static_cast<double>(count); }

constexpr double square(double x) { return x * x; }

/// Never negative, infinite or NaN, as a float peak must be.
constexpr float to_peak(double value) {
  return static_cast<float>(value > 0 ? std::min(value, 1e37) : 0);
}

/// A smooth threshold from 0 to 1, which is 0.5 where the square of `size` equals `variance`.
constexpr double standing_out(double size, double variance) {
  return 1 / (1 + square(variance / (square(size) + 1e-12)));
}

inline double probability_of(double log_odds) {
  return 1 / (1 + std::exp(-std::clamp(log_odds, -40.0, 40.0)));
}

/// The chance that a standard normal number exceeds `z`.
inline double normal_tail(double z) { return std::erfc(z / std::numbers::sqrt2) / 2; }

/// Good to 0.0005 for 0 < p < 1 (Abramowitz and Stegun, formula 26.2.23).
inline double normal_quantile(double p) {
  const double t = std::sqrt(-2 * std::log(std::min(p, 1 - p)));
  const double z = t - (2.515517 + t * (0.802853 + t * 0.010328)) /
                           (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
  return p < 0.5 ? -z : z;
}

}  // namespace rankbar::detail
