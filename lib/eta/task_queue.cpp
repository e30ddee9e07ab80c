#include "eta/task_queue.hpp"

#include <algorithm>

namespace rankbar::detail {

std::optional<double> time_left_of_tasks(const std::vector<TaskTime>& tasks, int waiting) {
  double sum = 0;
  double known = 0;
  for (const TaskTime& task : tasks) {
    if (!task.done && !task.eta) continue;
    sum += task.elapsed + task.eta.value_or(0);
    ++known;
  }
  if (known == 0) return std::nullopt;
  const double usual = sum / known;

  // When each running task frees its place. The waiting tasks take the places in turn.
  std::vector<double> free_at;
  for (const TaskTime& task : tasks) {
    if (task.done) continue;
    if (!task.eta && task.elapsed > usual) return std::nullopt;
    free_at.push_back(task.eta.value_or(usual - task.elapsed));
  }
  std::ranges::sort(free_at);
  std::optional<double> last;
  const int places = static_cast<int>(free_at.size());
  for (int place = 0; place < places; ++place) {
    const int turns = (waiting + places - 1 - place) / places;
    last = std::max(last.value_or(0), free_at[static_cast<std::size_t>(place)] + turns * usual);
  }
  return last;
}

}  // namespace rankbar::detail
