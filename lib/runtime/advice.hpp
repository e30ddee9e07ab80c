#pragma once

#include "output/console.hpp"
#include "record/job_view.hpp"

namespace rankbar::detail {

/// Warns of the mistakes in a program's use of rankbar that only the merge of all ranks shows.
void warn_of_misuse(const Snapshot& merged, const Labels& labels, Console& console);

/// Warns if the program calls should_stop on a shard bar whose ranks move together.
void warn_of_stop_on_shards(const Snapshot& merged, const std::vector<BarStatus>& bars,
                            Console& console);

/// Says how to get fresh numbers, if those of a polled job are `age` seconds old and that is long.
void warn_if_polled_too_seldom(double age, double interval, Console& console);

}  // namespace rankbar::detail
