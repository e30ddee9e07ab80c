#include "status/overview.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "alerts/finding.hpp"
#include "status/array.hpp"
#include "status/attempts.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

bool is_running(const Run& run) { return run.status.state == State::running; }

double started_at(const Run& run) { return run.status.time - run.status.elapsed; }

/// Each run numbers its alerts from 1. They are told apart by the order in which the runs began.
void renumber_alerts(std::vector<Run>& runs) {
  std::ranges::sort(runs, {}, started_at);
  std::int64_t first_id = 0;
  for (Run& run : runs) {
    for (Alert& alert : run.status.alerts) alert.id = first_id + (alert.id & 0xFFFFF);
    first_id += 1 << 20;
  }
}

/// Where Jobs of several names run at once, each alert says whose it is, and the whole has no name.
void move_names_into_alerts(std::vector<Run>& runs) {
  const auto other_name = [&](const Run& run) {
    return is_running(run) && run.status.name != runs.front().status.name;
  };
  if (std::ranges::none_of(runs, other_name)) return;
  for (Run& run : runs) {
    const std::string name = std::exchange(run.status.name, "");
    for (Alert& alert : run.status.alerts) {
      if (!name.empty()) alert.text = in_quotes(name) + ": " + alert.text;
    }
  }
}

/// The runs of the latest run's script. `rankbar run` has a run beside that of a program which uses
/// rankbar itself, and the two are one step.
std::vector<Step> steps_of(const std::vector<Run>& runs) {
  std::vector<const Run*> in_order;
  for (const Run& run : runs) {
    const auto is_wrapped_by = [&](const Run& other) {
      return run.status.program.empty() && !other.status.program.empty() &&
             other.status.host == run.status.host && started_at(other) <= started_at(run) + 1 &&
             (is_running(other) || started_at(run) < other.status.time);
    };
    if ((&run == &runs.front() || in_one_script(runs.front().status, run.status)) &&
        (!run.status.program.empty() || std::ranges::none_of(runs, is_wrapped_by)))
      in_order.push_back(&run);
  }
  std::ranges::sort(in_order, {}, [](const Run* run) { return started_at(*run); });
  std::vector<Step> steps;
  for (const Run* run : in_order) {
    const Status& status = run->status;
    std::string name = status.program.empty() ? status.name : status.program;
    if (name.empty() && !status.bars.empty()) name = status.bars.front().name;
    steps.push_back({name, status.state, status.exit_code, status.elapsed});
  }
  return steps;
}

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

// Each bar name shows its latest run, any others that ran beside that, and the earlier runs of a
// wrapped program in the same script.
Status side_by_side(std::vector<Run> runs) {
  constexpr double coarsest_timestamp = 1;
  const auto began = [](const Run& run) { return run.written_at - run.status.elapsed; };
  const std::optional<Attempts> attempts = attempts_of(runs);
  renumber_alerts(runs);
  // The order of the running ones must not change with each write.
  std::ranges::sort(runs, std::greater{}, [](const Run& run) {
    return std::pair(is_running(run), is_running(run) ? started_at(run) : run.written_at);
  });
  std::vector<Step> steps = steps_of(runs);
  move_names_into_alerts(runs);
  Status all = runs.front().status;
  all.steps = std::move(steps);
  all.attempts = attempts;
  std::map<std::string, double> latest_began;
  for (const BarStatus& bar : all.bars) latest_began[bar.name] = began(runs.front());
  for (auto run = runs.begin() + 1; run != runs.end(); ++run) {
    Status& status = run->status;
    const bool had_no_bars = status.bars.empty();
    const auto has_open_work = [&] {
      return std::ranges::count(status.bars, State::done, &BarStatus::state) <
             std::ssize(status.bars);
    };
    const bool had_open_work = has_open_work();
    // Nothing says that a script's next run of a program does the same work, unless this one
    // stopped.
    const bool is_own_work =
        !status.program.empty() && in_one_script(all, status) && status.state != State::stopped;
    std::erase_if(status.bars, [&](const BarStatus& bar) {
      const auto [latest, is_new] = latest_began.try_emplace(bar.name, began(*run));
      return !is_new && !is_own_work && !is_running(*run) &&
             run->written_at < latest->second + coarsest_timestamp;
    });
    // A program that has failed may have had no bar.
    const bool failed_without_bars =
        had_no_bars && status.exit_code > 0 && in_one_script(all, status);
    const bool shown = !status.bars.empty() || is_running(*run) || failed_without_bars;
    // A later attempt has taken up all that this run left open.
    const bool is_made_good = had_open_work && !has_open_work() && !is_running(*run);
    if ((shown && !is_made_good) || in_one_script(all, status))
      all.elapsed = std::max(all.elapsed, runs.front().written_at - began(*run));
    if (!shown) continue;
    all.bars.insert(all.bars.begin(), status.bars.begin(), status.bars.end());
    all.ranks = std::max(all.ranks, status.ranks);
    // A failure that no later run has made good stands.
    if (all.state == State::done && !is_made_good) {
      all.state = status.state;
      if (status.state != State::done) all.exit_code = status.exit_code;
      all.unknown_state = status.unknown_state;
      all.host = status.host;
      all.pid = status.pid;
      all.age = status.age;
    }
    std::ranges::copy_if(status.alerts, std::back_inserter(all.alerts), [&](const Alert& alert) {
      return is_running(*run) || outlasts_its_run(alert.kind);
    });
    if (!is_running(*run)) continue;
    all.hardware.clear();  // it covers only one of the runs
    if (!status.bars.empty()) all.eta = all.eta_low = all.eta_high = std::nullopt;
    all.age = std::max(all.age, status.age);
  }
  return all;
}

Status overview_of(std::vector<Run> runs) {
  // A job that has only inherited a task's variables writes among the array's runs.
  const auto task = std::ranges::find_if(runs, [](const Run& run) { return !!run.status.task; });
  if (task != runs.end()) {
    std::erase_if(runs, [array = task->status.job](const Run& run) {
      return !run.status.task && !run.status.allocation.empty() && run.status.job != array;
    });
  }
  // A run whose rank 0 has yet to write has no job id, and does not say whether it is a task.
  const auto latest_to_say = [](const Run& run) {
    return std::pair(!run.status.job.empty(), run.written_at);
  };
  const bool is_array = std::ranges::max_element(runs, {}, latest_to_say)->status.task.has_value();
  std::erase_if(runs, [&](const Run& run) { return run.status.task.has_value() != is_array; });
  return is_array ? overview_of_array(std::move(runs)) : side_by_side(std::move(runs));
}

}  // namespace rankbar::detail
