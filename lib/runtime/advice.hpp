#pragma once

#include "launch/launch.hpp"
#include "link/link_ends.hpp"
#include "output/console.hpp"
#include "record/job_view.hpp"

namespace rankbar::detail {

/// Warns of the mistakes in a program's use of rankbar that only the merge of all ranks shows.
void warn_of_misuse(const Snapshot& merged, const Labels& labels, Console& console);

/// Warns if the program calls should_stop on a shard bar whose ranks move together.
void warn_of_stop_on_shards(const Snapshot& merged, const std::vector<BarStatus>& bars,
                            Console& console);

/// Warns if the link does not get through. That is no rank's fault, so it is no alert.
void warn_of_link(const LinkEnds& link, bool has_handshake, const Launch& launch,
                  const Coverage& coverage, const RankLocations& locations, double now,
                  Console& console);

}  // namespace rankbar::detail
