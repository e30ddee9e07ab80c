#pragma once

#include <string>

#include "rankbar/status.hpp"

namespace rankbar::detail {

/// One line: the alert as in Status, and which job it is about.
std::string alert_json(const Alert& alert, const Status& status);

}  // namespace rankbar::detail
