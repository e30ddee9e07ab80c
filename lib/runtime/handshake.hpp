#pragma once

#include <optional>

#include "output/console.hpp"
#include "record/rank_locations.hpp"
#include "rounds/transport.hpp"
#include "settings/config.hpp"

namespace rankbar::detail {

struct Agreement {
  bool any_polled = false;
  bool has_thread = true;  // whether this rank can start one
  RankLocations locations;
};

/// Collective. Checks versions, replaces the settings that all ranks use with rank 0's, and gathers
/// hosts and pids. Each problem is told by one rank only. Nothing, on every rank alike, if the job
/// is to run without rankbar.
std::optional<Agreement> run_handshake(Collectives& transport, Config& config, Console& console);

/// Collective.
std::string text_of_rank_0(Collectives& transport, std::string text);

}  // namespace rankbar::detail
