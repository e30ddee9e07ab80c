#pragma once

#include <map>
#include <string>
#include <vector>

#include "rankbar/status.hpp"
#include "record/snapshot.hpp"

namespace rankbar::detail {

/// A merged bar's numbers and state, in a job of `ranks` of which `closed` have closed. Names,
/// counters and gauges are left empty.
BarStatus summarize(const BarRecord& bar, int ranks, Count closed = 0);

/// Every bar of a merged snapshot whose names have arrived, in the order they were first opened.
std::vector<BarStatus> summarize(const Snapshot& merged, const Labels& labels, int ranks);

std::map<std::string, Reading> summarize_hardware(const Snapshot& merged);

/// How a job ended, in which `ranks` were to be heard closing.
State final_state(const JobRecord& job, const std::vector<BarStatus>& bars, int ranks);

}  // namespace rankbar::detail
