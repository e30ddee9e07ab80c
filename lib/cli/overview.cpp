#include "cli/overview.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "cli/array.hpp"

namespace rankbar::cli {
namespace {

bool is_running(const Run& run) { return run.status.state == State::running; }

Status overview_of_array(std::vector<Run> runs) {
  // Under one RANKBAR_JOB, a smaller array retries some tasks, and one as large starts afresh.
  const auto size_then_id = [](const Run& run) {
    return std::pair(run.status.task->tasks, run.status.task->array);
  };
  const ArrayTask whole = *std::ranges::max_element(runs, {}, size_then_id)->status.task;
  std::map<std::int64_t, std::vector<Run>> by_task;
  for (Run& run : runs) {
    if (run.status.task->array >= whole.array)
      by_task[run.status.task->id].push_back(std::move(run));
  }
  std::vector<Status> tasks;
  for (auto& [id, attempts] : by_task) {
    const auto attempt = [](const Run& run) {
      return std::pair(run.status.task->array, run.status.task->attempt);
    };
    const auto latest = attempt(*std::ranges::max_element(attempts, {}, attempt));
    std::erase_if(attempts, [&](const Run& run) { return attempt(run) != latest; });
    tasks.push_back(side_by_side(std::move(attempts)));
  }
  return sum_of_tasks(tasks, static_cast<int>(std::min<std::int64_t>(whole.tasks, 1 << 30)));
}

}  // namespace

// Each bar name shows its latest run, and any
// others that are still running.
Status side_by_side(std::vector<Run> runs) {
  std::ranges::sort(runs, std::greater{},
                    [](const Run& run) { return std::pair(is_running(run), run.written_at); });
  Status all = runs.front().status;
  std::set<std::string> names;
  for (const BarStatus& bar : all.bars) names.insert(bar.name);
  for (auto run = runs.begin() + 1; run != runs.end(); ++run) {
    Status& status = run->status;
    std::erase_if(status.bars, [&](const BarStatus& bar) {
      return !names.insert(bar.name).second && !is_running(*run);
    });
    all.bars.insert(all.bars.begin(), status.bars.begin(), status.bars.end());
    if (!status.bars.empty()) all.ranks = std::max(all.ranks, status.ranks);
    // A failure that no later run has made good stands.
    if (!status.bars.empty() && all.state == State::done) all.state = status.state;
    if (!is_running(*run)) continue;
    all.age = std::max(all.age, status.age);
    all.elapsed = std::max(all.elapsed, status.elapsed);
    all.alerts.insert(all.alerts.end(), status.alerts.begin(), status.alerts.end());
  }
  return all;
}

Status overview_of(std::vector<Run> runs) {
  const bool is_array =
      std::ranges::max_element(runs, {}, &Run::written_at)->status.task.has_value();
  std::erase_if(runs, [&](const Run& run) { return run.status.task.has_value() != is_array; });
  return is_array ? overview_of_array(std::move(runs)) : side_by_side(std::move(runs));
}

}  // namespace rankbar::cli
