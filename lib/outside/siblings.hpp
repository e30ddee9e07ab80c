#pragma once

// A sibling is a finished run of the same program, with the same length or target, whose log lies
// beside this run's or in a neighbouring folder.

#include <rankbar/status.hpp>

#include "outside/log_shelf.hpp"
#include "outside/timeline.hpp"

namespace rankbar::cli {

/// Null if there is none, or if the log's own run has no use for one.
const LogFile* find_sibling(const LogFile& log, LogShelf& shelf);

/// Blends the bar's ETA with the sibling's course, as far as the two runs have been alike. The
/// upper end of the range never falls, because a sibling may have had less work. Returns whether it
/// was used.
bool draw_on_sibling(const LogFile& sibling, const Progress& progress, const Timeline& timeline,
                     BarStatus& bar);

}  // namespace rankbar::cli
