#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/runs.hpp"
#include "status/rank_row.hpp"

namespace rankbar::cli {

/// All that is known of one rank. The host is empty and the pid zero if even those are not.
struct RankInfo {
  int rank = 0;
  std::string host = {};
  int pid = 0;
  std::optional<detail::RankRow> row = std::nullopt;
  double age = 0;  // the row is at most this old
};

/// Asks every rank of a run what it is doing, and waits while answers keep coming. A rank that does
/// not answer gets the row of its last snapshot, if it has written one.
std::vector<RankInfo> ask_ranks(const Run& run, Problems& problems);

}  // namespace rankbar::cli
