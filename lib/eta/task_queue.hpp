#pragma once

#include <optional>
#include <vector>

namespace rankbar::detail {

/// A task of a job array that is running or done. `eta` is the forecast of the task's own job.
struct TaskTime {
  bool done = false;
  double elapsed = 0;
  std::optional<double> eta = std::nullopt;
};

/// When the last of an array's tasks will end, with `waiting` still to start. It assumes that as
/// many tasks keep running as do now, and that each takes as long as the others do on average.
std::optional<double> time_left_of_tasks(const std::vector<TaskTime>& tasks, int waiting);

}  // namespace rankbar::detail
