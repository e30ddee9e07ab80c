#pragma once

// What the merged hardware readings say.

#include <map>
#include <string>

#include "rankbar/status.hpp"
#include "record/snapshot.hpp"

namespace rankbar::detail {

std::map<std::string, Reading> summarize_hardware(const Snapshot& merged);

/// "GPU 12%, CPU 100%; the others have GPU 95%", with the readings in which `rank` stands out.
/// Empty if there is none.
std::string hardware_of_straggler(const Snapshot& merged, int rank);

}  // namespace rankbar::detail
