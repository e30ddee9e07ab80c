#pragma once

// What the merged hardware readings say.

#include <map>
#include <string>

#include "rankbar/status.hpp"
#include "record/sheet.hpp"

namespace rankbar::detail {

std::map<std::string, Reading> summarize_hardware(const Sheet& merged);

/// "GPU 12%, CPU 100%; the others have GPU 95%", with the readings in which `rank` stands out.
/// Empty if there is none.
std::string hardware_of_straggler(const Sheet& merged, int rank);

}  // namespace rankbar::detail
