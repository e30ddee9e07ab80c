#pragma once

#include <vector>

#include "rankbar/status.hpp"

namespace rankbar::detail {

/// A job array of `size` tasks as one Status, with a task in the place of a rank. `tasks` are those
/// that have started, one each; there is at least one.
Status sum_of_tasks(const std::vector<Status>& tasks, int size);

}  // namespace rankbar::detail
