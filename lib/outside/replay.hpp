#pragma once

#include <optional>
#include <rankbar/status.hpp>
#include <vector>

#include "logs/progress.hpp"
#include "logs/track.hpp"

namespace rankbar::cli {

/// The bar that a job would show, had rankbar watched it pass the marks. Their times and `now` are
/// on one clock. With fewer than two marks it has no rate and no ETA.
BarStatus replayed_bar(const Progress& progress, const std::vector<Mark>& marks, double now,
                       State state);

}  // namespace rankbar::cli
