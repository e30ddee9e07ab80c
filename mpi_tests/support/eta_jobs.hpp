#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <vector>

#include "record/numbers.hpp"
#include "support/noisy_items.hpp"
#include "support/virtual_job.hpp"

namespace rankbar::detail {

inline void expect_within_5_percent(std::optional<double> value, double expected) {
  EXPECT_NEAR(value.value_or(-1), expected, 0.05 * expected);
}

/// A job whose ranks each run the one bar that `pass_at(rank, time)` describes.
template <class PassAt>
VirtualJob job_of(int ranks, PassAt pass_at) {
  return {ranks, [=](int rank, RankSample& sample) mutable {
            sample.bars = {VirtualJob::bar(pass_at(rank, sample.time))};
          }};
}

inline const PassRecord& merged_pass(const VirtualJob& job) {
  return job.merged().of<BarRecord>().begin()->second.value.latest;
}

}  // namespace rankbar::detail
