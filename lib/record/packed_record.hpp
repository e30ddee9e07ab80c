#pragma once

// Kernels include this, so it is plain C++17.

namespace rankbar::detail {

/// A Record for a channel that can only take the maximum of integers and the sum of doubles.
struct PackedRecord {
  static constexpr int peak_words = 384;
  static constexpr int sum_words = 384;

  unsigned long long peaks[peak_words];
  double sums[sum_words];
};

}  // namespace rankbar::detail
