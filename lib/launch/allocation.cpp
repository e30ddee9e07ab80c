#include "launch/allocation.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <mutex>
#include <system_error>

#include "launch/launch_table.hpp"
#include "launch/launcher.hpp"
#include "os/clock.hpp"

namespace rankbar::detail {
namespace {

// The whole cluster shares the scheduler's controller, so queries are rare. A very short job makes
// none, and a job that knows its limit asks again only in case the limit was extended.
constexpr double first_query = 2;
constexpr double latest_first_query_of_a_task = 5;
constexpr double queries_of_an_array_per_second = 100;
constexpr double between_queries = 600;

/// The limit that the launcher keeps, as far as its daemon on this host tells when it began.
TimeSpan span_of_launcher(const LaunchSystem* launcher) {
  if (launcher == nullptr || launcher->timeout == nullptr) return {};
  const auto seconds = static_cast<double>(number_in(variable, launcher->timeout).value_or(0));
  if (seconds == 0) return {};
  const double start = unix_time() - age_of_starter();
  return {start, start + seconds};
}

}  // namespace

/// The worker writes these, and `limit` reads them.
struct Allocation::Answers {
  explicit Answers(Launch given) : launch(std::move(given)) {}

  void ask(const LaunchSystem& system) try {
    // If it gives no answer, the previous one stands.
    const std::optional<SchedulerAnswer> answer =
        system.ask_time_left(launch, environment, last[&system]);
    if (!answer) return;
    last[&system] = answer;
    is_no_task = answer->is_no_task;
    const std::lock_guard lock(mutex);
    spans[&system] = answer->span;
    if (answer->step.end > 0) step = answer->step;
  } catch (const std::system_error&) {
    return;
  }

  const Launch launch;
  const Strings environment = copy_of_environment();
  std::map<const LaunchSystem*, std::optional<SchedulerAnswer>> last;
  std::mutex mutex;
  std::map<const LaunchSystem*, TimeSpan> spans;  // under the mutex
  TimeSpan step = {};                             // likewise
  std::atomic<bool> is_no_task{false};
  std::atomic<bool> maybe_stale{false};  // set by `limit`, cleared by the worker
};

Allocation::Allocation(std::optional<double> limit_from_now, const Launch& launch)
    : limit_from_start_(limit_from_now) {
  if (limit_from_now || launch.rank != 0) return;
  of_launcher_ = span_of_launcher(launch.launcher);
  for (const LaunchSystem* system : {launch.launcher, launch.scheduler}) {
    if (system != nullptr && system->ask_time_left != nullptr) systems_.insert(system);
  }
  if (systems_.empty()) return;
  answers_ = std::make_shared<Answers>(launch);
  // Only the scheduler can say whether the job is a task, or was submitted by one.
  next_query_ = launch.task ? std::min(latest_first_query_of_a_task,
                                       std::floor(static_cast<double>(launch.task->tasks) /
                                                  queries_of_an_array_per_second))
                            : first_query;
  const auto end = number_in(variable, "SLURM_JOB_END_TIME");
  if (!end || launch.slurm_job.empty()) return;
  const auto start = number_in(variable, "SLURM_JOB_START_TIME").value_or(0);
  answers_->spans[launch.scheduler] = {static_cast<double>(start), static_cast<double>(*end)};
  if (systems_.size() == 1 && launch.srun_step.empty() && !launch.task)
    next_query_ = between_queries;
}

void Allocation::ask_if_due(double elapsed, double suspended) {
  // The scheduler postpones the end time by a suspension.
  const bool resumed =
      suspended > std::exchange(suspended_, suspended) && extra_queries_.take_token(elapsed);
  if (elapsed < next_query_ && !resumed) return;
  next_query_ = elapsed + between_queries;
  if (resumed) answers_->maybe_stale = true;
  worker_.post_latest([answers = answers_, systems = systems_] {
    for (const LaunchSystem* system : systems) answers->ask(*system);
    answers->maybe_stale = false;
  });
}

std::optional<TimeLimit> Allocation::limit(double elapsed, double suspended) {
  if (limit_from_start_) return TimeLimit{elapsed, std::max(0.0, *limit_from_start_ - elapsed)};
  TimeSpan span = of_launcher_;
  if (answers_) {
    ask_if_due(elapsed, suspended);
    if (answers_->maybe_stale) return std::nullopt;
    const std::lock_guard lock(answers_->mutex);
    for (const auto& [system, answer] : answers_->spans) span = first_to_end(span, answer);
    span = first_to_end(span, answers_->step);
  }
  const double now = unix_time();
  // SLURM gives a job with no limit an end one year on, and Flux a later one.
  if (span.end == 0 || span.end - now > 300 * 86400) return std::nullopt;
  return TimeLimit{span.start > 0 ? std::max(elapsed, now - span.start) : elapsed,
                   std::max(0.0, span.end - now)};
}

void Allocation::wait_for_answer() {
  if (answers_ && answers_->launch.task) worker_.drain(0.5);
}

bool Allocation::is_no_task() const { return answers_ && answers_->is_no_task; }

}  // namespace rankbar::detail
