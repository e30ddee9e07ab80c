#pragma once

// The page's charts, each as HTML with its legend, or a sentence that says why there is none.

#include <string>

#include "cli/report/report.hpp"

namespace rankbar::cli {

std::string progress_charts(const Report& report);
std::string eta_chart(const Report& report);
std::string heat_map(const Report& report);

}  // namespace rankbar::cli
