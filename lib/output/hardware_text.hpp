#pragma once

#include <string>

#include "rankbar/status.hpp"

namespace rankbar::detail {

/// "GPU 45% (12% on rank 3), CPU 100%" while bars run and one or all GPUs are underused. Otherwise
/// empty, since the readings would explain nothing.
std::string hardware_text(const Status& status);

}  // namespace rankbar::detail
