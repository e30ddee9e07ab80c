#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "record/fields.hpp"

namespace rankbar::detail {

/// The part of a JobRecord that the job's report is made from.
struct UsageRecord {
  /// Seconds since the rank joined. They stay when it closes.
  struct Reals {
    double measured = 0;  // in which its waiting was sampled
    double waited = 0;
  } reals;

  /// As in TrainerTimes, of the rank that has the most. The others wait for it meanwhile.
  struct Peaks {
    Most<double> data;
    Most<double> checkpoints;
  } peaks;

  /// For each band of ranks, the most time that one of them has recently taken for its work. Only
  /// the ratios between bands have a meaning. Zero where it is not known.
  using Bands = std::array<float, 32>;
  Bands slowness{};

  static int bands_for(int ranks) { return std::min<int>(ranks, std::tuple_size_v<Bands>); }
  static int band_of(int rank, int ranks) {
    return static_cast<int>(std::int64_t{rank} * bands_for(ranks) / ranks);
  }
  static int first_rank_in(int band, int ranks) {
    const int bands = bands_for(ranks);
    return static_cast<int>((std::int64_t{band} * ranks + bands - 1) / bands);
  }
};

}  // namespace rankbar::detail
