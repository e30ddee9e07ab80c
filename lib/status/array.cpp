#include "status/array.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "eta/task_queue.hpp"
#include "os/format.hpp"
#include "record/fields.hpp"
#include "record/numbers.hpp"
#include "status/validity.hpp"

namespace rankbar::detail {
namespace {

using Parts = std::vector<const BarStatus*>;

State state_of(const TaskCounts& tasks) {
  if (tasks.running > 0) return State::running;
  if (tasks.not_started > 0) return State::idle;
  if (tasks.failed > 0) return State::failed;
  if (tasks.stale > 0) return State::stale;
  return tasks.stopped > 0 ? State::stopped : State::done;
}

/// A state from a later release is not known to be an end, and so counts as stale.
template <class HasState>
void count_in(TaskCounts& counts, const HasState& task) {
  switch (task.unknown_state.empty() ? task.state : State::stale) {
    case State::running:
      ++counts.running;
      break;
    case State::failed:
      ++counts.failed;
      break;
    case State::stale:
      ++counts.stale;
      break;
    case State::stopped:
      ++counts.stopped;
      break;
    default:
      ++counts.done;
  }
}

/// Tasks that have no total, or have not started, are taken to be like the others.
void add_summed_total(BarStatus& sum, const Parts& parts, int expected) {
  std::int64_t known = 0;
  int with_total = 0;
  for (const BarStatus* part : parts) {
    known = saturating_add(known, part->total.value_or(0));
    with_total += part->total ? 1 : 0;
    sum.estimated = sum.estimated || part->estimated;
  }
  if (with_total == 0) return;
  const double mean = real(known) / with_total;
  sum.estimated = sum.estimated || with_total < expected;
  sum.total = saturating_add(known, to_count(mean * std::max(0, expected - with_total)));
  if (sum.estimated) sum.total = std::max(*sum.total, sum.count);
}

/// By the tasks' own fractions, where a total would leave out what some have not covered.
std::optional<double> fraction_of(const BarStatus& sum, const Parts& parts, int size) {
  const auto has_total = [](const BarStatus* part) { return part->total && !part->estimated; };
  const auto has_fraction = [](const BarStatus* part) { return part->fraction.has_value(); };
  if (std::ranges::all_of(parts, has_total) || !std::ranges::all_of(parts, has_fraction))
    return fraction_by_count(sum);
  double fraction = 0;
  for (const BarStatus* part : parts) fraction += part->fraction.value_or(0);
  return fraction / std::max(size, sum.ranks);
}

BarStatus sum_of(const Parts& parts, const TaskCounts& tasks, int size) {
  BarStatus sum;
  sum.name = parts.front()->name;
  sum.unit = parts.front()->unit;
  sum.ranks = static_cast<int>(parts.size());
  TaskCounts states{.not_started = tasks.not_started};
  std::map<std::string, int> gauge_setters;
  std::vector<TaskTime> times;
  for (const BarStatus* part : parts) {
    const bool running = part->state == State::running;
    count_in(states, *part);
    if (running || part->state == State::done)
      times.push_back({!running, part->elapsed, part->eta});
    if (part->quiet && running)
      sum.quiet = std::min(*part->quiet, sum.quiet.value_or(*part->quiet));
    sum.divisor = part->divisor;
    sum.pass = std::max(sum.pass, part->pass);
    sum.count = saturating_add(sum.count, part->count);
    sum.elapsed = std::max(sum.elapsed, part->elapsed);
    if (running && part->rate) sum.rate = sum.rate.value_or(0) + *part->rate;
    for (const auto& [name, counter] : part->counters) {
      CounterStatus& all = sum.counters[name];
      all.count = saturating_add(all.count, counter.count);
      if (running && counter.rate) all.rate = all.rate.value_or(0) + *counter.rate;
    }
    for (const auto& [name, value] : part->gauges)
      sum.gauges[name] += (value - sum.gauges[name]) / ++gauge_setters[name];
  }
  sum.finished = states.done + states.failed + states.stopped;
  sum.state = state_of(states);
  if (sum.state != State::running && tasks.running > 0) sum.state = State::idle;
  add_summed_total(sum, parts, size);
  if (sum.total) sum.eta = time_left_of_tasks(times, tasks.not_started);
  sum.fraction = fraction_of(sum, parts, size);
  return sum;
}

}  // namespace

Status sum_of_tasks(const std::vector<Status>& tasks, int size) {
  Status array;
  array.job = tasks.front().job;
  array.name = tasks.front().name;
  array.ranks = std::max(size, static_cast<int>(tasks.size()));
  TaskCounts counts{.not_started = array.ranks - static_cast<int>(tasks.size())};
  std::vector<std::string> names;
  std::map<std::string, Parts> parts;
  double began = tasks.front().time;
  double least_stale_age = HUGE_VAL;
  for (const Status& task : tasks) {
    count_in(counts, task);
    if (task.state == State::failed) array.failed_tasks.push_back(task.task->id);
    if (task.state == State::stale) array.stale_tasks.push_back(task.task->id);
    if (task.state == State::stopped) array.stopped_tasks.push_back(task.task->id);
    if (task.exit_code > 0 && !array.exit_code) array.exit_code = task.exit_code;
    if (!task.allocation.empty()) array.allocation = std::to_string(task.task->array);
    if (task.state == State::stale) least_stale_age = std::min(least_stale_age, task.age);
    if (!task.unknown_state.empty()) array.unknown_state = task.unknown_state;
    array.time = std::max(array.time, task.time);
    array.period = std::max(array.period, task.period);
    began = std::min(began, task.time - task.elapsed);
    for (const BarStatus& bar : task.bars) {
      if (!parts.contains(bar.name)) names.push_back(bar.name);
      parts[bar.name].push_back(&bar);
    }
    if (task.state != State::running) continue;
    array.age = std::max(array.age, task.age);
    for (Alert alert : task.alerts) {
      alert.text = format_text("task {}: {}", task.task->id, alert.text);
      alert.id = (task.task->id % (1 << 30)) << 32 | (alert.id & 0xFFFFFFFF);
      array.alerts.push_back(std::move(alert));
    }
  }
  array.elapsed = array.time - began;
  array.state = state_of(counts);
  array.tasks = counts;
  if (array.state == State::done && std::ranges::count(tasks, 0, &Status::exit_code) == array.ranks)
    array.exit_code = 0;
  if (array.state != State::stale) array.unknown_state.clear();
  if (counts.running == 0 && std::isfinite(least_stale_age)) array.age = least_stale_age;
  for (const std::string& name : names)
    array.bars.push_back(sum_of(parts[name], counts, array.ranks));
  if (stall_of(array) != nullptr) detail::drop_etas(array);
  return array;
}

}  // namespace rankbar::detail
