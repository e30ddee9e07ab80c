#pragma once

#include <vector>

#include "cli/ask_ranks.hpp"

namespace rankbar::cli {

/// Why a rank stands out. The table shows them in this order.
enum class Outlier { unanswered, named_by_an_alert, slow, elsewhere, no };

struct Outliers {
  std::vector<Outlier> of_rank;
  std::vector<std::int64_t> slow_ranks;  // whether or not an alert names them
};

Outliers find_outliers(const std::vector<RankState>& ranks, const std::vector<Alert>& alerts);

}  // namespace rankbar::cli
