#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/target.hpp"
#include "exchange/requests.hpp"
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

/// The runs of a job whose ranks can be asked, for `what`. If there are none, `problems` says why.
std::vector<Run> runs_to_ask(const Target& job, const Status& status, std::string_view what,
                             Problems& problems);

/// Sends a request to a run, and waits while answers keep coming. There is one for each rank that
/// is asked, with an empty payload if it has not answered. The ranks in `gone` are not waited for.
std::vector<detail::Answer> ask(const Run& run, detail::Request request, const std::set<int>& gone,
                                Problems& problems);

/// Asks every rank of a run what it is doing, and waits while answers keep coming. A rank that does
/// not answer gets the row of its last snapshot, if it has written one.
std::vector<RankInfo> ask_ranks(const Run& run, Problems& problems);

}  // namespace rankbar::cli
