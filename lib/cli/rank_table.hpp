#pragma once

#include <string>
#include <vector>

#include "cli/ask_ranks.hpp"

namespace rankbar::cli {

/// The ranks of one run, which is known by its Settings::name.
struct RunRanks {
  std::string name;
  std::vector<RankState> ranks;
};

/// A program that uses rankbar itself, under `rankbar run`, is two runs of the same ranks. One has
/// the bars, and the other knows which programs are stopped. This makes them one.
void join_rows_of_parents_and_programs(std::vector<RunRanks>& runs);

/// A table with a line for each rank, or in a large job for each host. The outliers come first.
std::string rank_table(const std::vector<RankState>& ranks, const std::vector<Alert>& alerts);

/// The Status as JSON, with one more key: `rank_rows`.
std::string json_with_ranks(const Status& status, const std::vector<RunRanks>& runs);

}  // namespace rankbar::cli
