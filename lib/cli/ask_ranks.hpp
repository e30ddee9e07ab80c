#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "cli/target.hpp"
#include "control/requests.hpp"

namespace rankbar::cli {

using detail::RankState;

/// The runs of a job whose ranks can be asked, for `what`. If there are none, `problems` says why.
std::vector<Run> runs_to_ask(const Target& job, const Status& status, std::string_view what,
                             Problems& problems);

/// Puts a question to a run's rank 0, and waits for its answer. Nothing if none comes.
std::optional<detail::Answer> ask(const Run& run, detail::Question question, Problems& problems);

/// As `ask`, for rows or stacks. It has every rank, also those that have not answered.
std::vector<RankState> ask_ranks(const Run& run, const detail::Question& question,
                                 Problems& problems);

}  // namespace rankbar::cli
