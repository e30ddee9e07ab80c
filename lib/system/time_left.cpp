#include "system/time_left.hpp"

#include <cstdlib>
#include <sstream>

#include "system/clock.hpp"
#include "system/slurm.hpp"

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

/// The limit that `srun --time` has set.
std::optional<TimeSpan> span_of_step(const Launch& launch, const Strings& environment) {
  if (launch.srun_step.empty()) return std::nullopt;
  const std::string step = launch.srun_step.substr(launch.srun_step.find('.'));
  std::istringstream in(
      squeue({"-s", "-j", launch.slurm_job, "-o", "%i %M %l"}, environment, query_timeout));
  for (std::string id, used, limit; in >> id >> used >> limit;) {
    // The first part of a heterogeneous step has "+0" after its id.
    if (id.ends_with(step) || id.ends_with(step + "+0")) return span_of(used, limit);
  }
  return std::nullopt;
}

}  // namespace

TimeSpan first_to_end(const TimeSpan& one, const TimeSpan& other) {
  return other.end > 0 && (one.end == 0 || other.end < one.end) ? other : one;
}

std::optional<SchedulerAnswer> ask_slurm_time_left(const Launch& launch,
                                                   const Strings& environment) {
  const std::optional<SlurmJob> job = ask_slurm(launch.slurm_job, environment, query_timeout);
  if (!job || job->start == 0) return std::nullopt;
  const TimeSpan span{static_cast<double>(job->start), static_cast<double>(job->end)};
  std::optional<TimeSpan> step = span_of_step(launch, environment);
  // A step with no limit of its own may be given the job's, which then ends no sooner.
  if (step && span.end > 0 && step->end >= span.end - 2) step = TimeSpan{};
  return SchedulerAnswer{span, launch.task && job->is_no_task, step};
}

std::optional<SchedulerAnswer> ask_flux_time_left(const Launch& /*launch*/,
                                                  const Strings& environment) {
  const auto answer = output_of({"flux", "job", "timeleft"}, environment, query_timeout);
  double seconds = 0;
  if (!(std::istringstream(answer.value_or("")) >> seconds)) return std::nullopt;
  return SchedulerAnswer{{0, unix_time() + seconds}};
}

std::optional<SchedulerAnswer> ask_pbs_time_left(const Launch& launch, const Strings& environment) {
  const std::string answer =
      output_of({"qstat", "-f", launch.job}, environment, query_timeout).value_or("");
  const auto value_of = [&](const std::string& name) {
    std::string value;
    if (const std::size_t at = answer.find(name + " = "); at != std::string::npos)
      std::istringstream(answer.substr(at + name.size() + 3)) >> value;
    return value;
  };
  const std::string limit = value_of(" Resource_List.walltime");
  if (limit.empty()) return std::nullopt;
  return SchedulerAnswer{span_of(value_of(" resources_used.walltime"), limit)};
}

}  // namespace rankbar::detail
