// Job::status and to_json for C++ programs that were built against rankbar 0.1, whose Status was
// smaller. The loader binds a function at its first call, so without these such a program would die
// in the middle of its run.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rankbar/job.hpp"

namespace rankbar::detail::v1 {

// These structs have not changed since 0.1.
static_assert(sizeof(CounterStatus) == 24 && sizeof(PassSummary) == 24 && sizeof(Reading) == 40 &&
              sizeof(ArrayTask) == 32);

struct TaskCounts {
  int done, failed, stale, running, not_started;
};

struct Alert {
  std::string kind;
  std::vector<int> ranks;
  std::vector<std::string> hosts;
  std::string text;
  std::int64_t id;
};

struct BarStatus {
  std::string name;
  std::int64_t pass;
  State state;
  std::string unit;
  int ranks;
  std::int64_t count;
  std::optional<std::int64_t> total;
  bool estimated;
  std::optional<double> rate, eta, eta_low, eta_high;
  std::map<std::string, CounterStatus> counters;
  std::map<std::string, double> gauges;
  Work work;
  int finished;
  double elapsed;
  std::optional<PassSummary> previous;
  std::string label;
};

struct Status {
  int schema;
  double time, elapsed, age;
  State state;
  int ranks;
  std::optional<double> time_left;
  std::vector<BarStatus> bars;
  std::vector<Alert> alerts;
  std::map<std::string, Reading> hardware;
  std::string name, job;
  double period;
  std::optional<ArrayTask> task;
  std::optional<TaskCounts> tasks;
};

// Fields are only appended, so one initialiser list fits both the old struct and the new.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
template <class To, class From>
To converted(const From& from) {
  To to{from.schema, from.time, from.elapsed,  from.age,  from.state, from.ranks,  from.time_left,
        {},          {},        from.hardware, from.name, from.job,   from.period, from.task};
  if (const auto& tasks = from.tasks)
    to.tasks = {tasks->done, tasks->failed, tasks->stale, tasks->running, tasks->not_started};
  for (const auto& bar : from.bars) {
    to.bars.push_back({bar.name, bar.pass, bar.state, bar.unit, bar.ranks, bar.count, bar.total,
                       bar.estimated, bar.rate, bar.eta, bar.eta_low, bar.eta_high, bar.counters,
                       bar.gauges, bar.work, bar.finished, bar.elapsed, bar.previous, bar.label});
  }
  for (const auto& alert : from.alerts)
    to.alerts.push_back({alert.kind, alert.ranks, alert.hosts, alert.text, alert.id});
  return to;
}

RANKBAR_API Status status(const Job& job) asm("_ZNK7rankbar3Job6statusEv");
RANKBAR_API std::string json_of(const Status& old) asm("_ZN7rankbar7to_jsonB5cxx11ERKNS_6StatusE");

Status status(const Job& job) { return converted<Status>(job.status()); }
std::string json_of(const Status& old) { return to_json(converted<rankbar::Status>(old)); }

}  // namespace rankbar::detail::v1
