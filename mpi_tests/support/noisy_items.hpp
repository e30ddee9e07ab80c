#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>

#include "record/sample.hpp"

namespace rankbar::detail {

/// One rank's items, whose costs are log-normal with a mean of `cost`.
class NoisyItems {
 public:
  NoisyItems(int seed, Count total, double spread, double cost = 1)
      : random_(static_cast<std::uint32_t>(std::mt19937(static_cast<std::uint32_t>(seed))())),
        total_(total),
        spread_(spread),
        cost_(cost),
        next_(draw()) {}

  PassSample at(double time) {
    while (done_ < total_ && next_ <= time) {
      if (++done_ < total_) next_ += draw();
    }
    return {.total = total_,
            .added = done_,
            .ended_at = done_ == total_ ? std::optional(next_) : std::nullopt};
  }

  double end() const {
    NoisyItems rest = *this;
    rest.at(INFINITY);
    return rest.next_;
  }

 private:
  /// By Box and Muller, since the standard distributions differ between libraries.
  double draw() {
    const auto uniform = [&] { return static_cast<double>(random_()) / std::minstd_rand::modulus; };
    const double radius = std::sqrt(-2 * std::log(uniform()));
    const double normal = radius * std::cos(2 * std::numbers::pi * uniform());
    return cost_ * std::exp(spread_ * (normal - spread_ / 2));
  }

  std::minstd_rand random_;
  Count total_;
  double spread_;
  double cost_;
  double next_;
  Count done_ = 0;
};

}  // namespace rankbar::detail
