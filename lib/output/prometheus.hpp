#pragma once

#include <string>

#include "rankbar/status.hpp"

namespace rankbar::detail {

/// Status in Prometheus's text format. What is unknown is left out.
std::string to_prometheus(const Status& status);

}  // namespace rankbar::detail
