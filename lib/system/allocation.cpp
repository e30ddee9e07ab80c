#include "system/allocation.hpp"

#include <algorithm>
#include <atomic>

#include "system/clock.hpp"
#include "system/slurm.hpp"

namespace rankbar::detail {
namespace {

// The whole cluster shares SLURM's controller, so queries are rare. A very short job makes none,
// and a job that knows its limit asks again only in case the limit was extended.
constexpr double first_query = 2;
constexpr double first_query_of_a_task = 5;
constexpr double between_queries = 600;
constexpr double query_timeout = 120;
/// `limit` is called several times a second. After a longer gap the job may have been suspended, in
/// which case SLURM has postponed its end time.
constexpr double suspension_gap = 1.5;

}  // namespace

/// Unix times, or zero for unknown. The worker writes them, and `limit` reads them.
struct Allocation::Times {
  std::atomic<std::int64_t> start{0};
  std::atomic<std::int64_t> end{0};

  std::atomic<bool> maybe_stale{false};  // set by `limit`, cleared by the worker
};

Allocation::Allocation(std::optional<double> limit_from_now, const Launch& launch)
    : limit_from_start_(limit_from_now), times_(std::make_shared<Times>()) {
  if (limit_from_now || launch.allocation.empty()) return;
  slurm_id_ = launch.allocation;
  times_->start = number_in(variable, "SLURM_JOB_START_TIME").value_or(0);
  times_->end = number_in(variable, "SLURM_JOB_END_TIME").value_or(0);
  next_query_ = launch.task ? first_query_of_a_task : first_query;
  if (times_->end != 0) next_query_ = between_queries;
  environment_ = copy_of_environment();
}

std::optional<TimeLimit> Allocation::limit(double elapsed) {
  if (limit_from_start_) return TimeLimit{elapsed, std::max(0.0, *limit_from_start_ - elapsed)};
  const bool resumed = elapsed - std::exchange(last_call_, elapsed) > suspension_gap &&
                       !slurm_id_.empty() && extra_queries_.take_token(elapsed);
  if (!slurm_id_.empty() && (elapsed >= next_query_ || resumed)) {
    next_query_ = elapsed + between_queries;
    if (resumed) times_->maybe_stale = true;
    worker_.post_latest([times = times_, id = slurm_id_, environment = environment_] {
      // If squeue gives no answer, keep the previous times.
      if (const auto job = ask_slurm(id, environment, query_timeout); job && job->start > 0) {
        times->start = job->start;
        times->end = job->end;
      }
      times->maybe_stale = false;
    });
  }
  if (times_->maybe_stale) return std::nullopt;
  const auto start = static_cast<double>(times_->start);
  const auto end = static_cast<double>(times_->end);
  const double now = unix_time();
  // SLURM gives a job with no limit an end one year on.
  if (end == 0 || end - now > 300 * 86400) return std::nullopt;
  return TimeLimit{start > 0 ? std::max(elapsed, now - start) : elapsed, std::max(0.0, end - now)};
}

}  // namespace rankbar::detail
