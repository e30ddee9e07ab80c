#include "launch/time_left.hpp"

#include <cstdlib>
#include <sstream>

#include "launch/slurm.hpp"
#include "os/clock.hpp"

namespace rankbar::detail {
namespace {

constexpr double query_timeout = 120;

/// From "[[D-]H:]M:S". Nothing for a word such as UNLIMITED.
std::optional<double> seconds_in(const std::string& clock) {
  if (clock.empty() || clock.find_first_not_of("0123456789:-") != std::string::npos)
    return std::nullopt;
  std::istringstream in(clock);
  double seconds = 0;
  char separator = 0;
  for (unsigned field = 0; in >> field; in >> separator)
    seconds = seconds * (separator == '-' ? 24 : 60) + field;
  return seconds;
}

TimeSpan span_of(const std::string& used, const std::string& limit) {
  const double start = unix_time() - seconds_in(used).value_or(0);
  const std::optional<double> seconds = seconds_in(limit);
  return {start, seconds ? start + *seconds : 0};
}

/// The word after `label`.
std::string word_after(const std::string& label, const std::string& text) {
  std::string word;
  if (const std::size_t at = text.find(label); at != std::string::npos)
    std::istringstream(text.substr(at + label.size())) >> word;
  return word;
}

/// The limit that `srun --time` has set. `squeue -s` would have the controller list every step of
/// the cluster.
TimeSpan span_of_step(const Launch& launch, const Strings& environment) {
  const std::string answer =
      ask_slurm_with({"scontrol", "show", "step", launch.srun_step}, environment, query_timeout);
  const double start = std::atof(word_after("StartTime=", answer).c_str());
  const std::optional<double> limit = seconds_in(word_after("TimeLimit=", answer));
  return start > 0 && limit ? TimeSpan{start, start + *limit} : TimeSpan{};
}

}  // namespace

TimeSpan first_to_end(const TimeSpan& one, const TimeSpan& other) {
  return other.end > 0 && (one.end == 0 || other.end < one.end) ? other : one;
}

std::optional<SchedulerAnswer> ask_slurm_time_left(const Launch& launch, const Strings& environment,
                                                   const std::optional<SchedulerAnswer>& last) {
  const std::optional<SlurmJob> job = ask_slurm(launch.slurm_job, environment, query_timeout);
  if (!job || job->start == 0) return std::nullopt;
  SchedulerAnswer answer{{static_cast<double>(job->start), static_cast<double>(job->end)},
                         launch.task && job->is_no_task};
  if (const auto limit = seconds_in(job->limit))
    answer.suspended = answer.span.end - answer.span.start - *limit;
  if (last) {
    answer.step = last->step;
    if (answer.step.end > 0) answer.step.end += answer.suspended - last->suspended;
  } else if (!launch.srun_step.empty() && !launch.task) {  // an array may have thousands of steps
    answer.step = span_of_step(launch, environment);
    // A step with no limit of its own may be given the job's, which then ends no sooner.
    if (answer.span.end > 0 && answer.step.end >= answer.span.end - 2) answer.step = {};
  }
  return answer;
}

std::optional<SchedulerAnswer> ask_flux_time_left(const Launch& /*launch*/,
                                                  const Strings& environment,
                                                  const std::optional<SchedulerAnswer>& /*last*/) {
  const auto answer = output_of({"flux", "job", "timeleft"}, environment, query_timeout);
  double seconds = 0;
  if (!(std::istringstream(answer.value_or("")) >> seconds)) return std::nullopt;
  return SchedulerAnswer{{0, unix_time() + seconds}};
}

std::optional<SchedulerAnswer> ask_pbs_time_left(const Launch& launch, const Strings& environment,
                                                 const std::optional<SchedulerAnswer>& /*last*/) {
  const std::string answer =
      output_of({"qstat", "-f", launch.job}, environment, query_timeout).value_or("");
  const std::string limit = word_after(" Resource_List.walltime = ", answer);
  if (limit.empty()) return std::nullopt;
  return SchedulerAnswer{span_of(word_after(" resources_used.walltime = ", answer), limit)};
}

}  // namespace rankbar::detail
