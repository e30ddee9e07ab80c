#include "system/allocation.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <cstdio>

#include "system/child.hpp"
#include "system/clock.hpp"

namespace rankbar::detail {
namespace {

// The controller is shared by the whole cluster. A job that ends at once never asks it; one that
// has an answer asks again only to learn of an extension.
constexpr double first_query = 2;
constexpr double first_query_of_a_task = 5;
constexpr double between_queries = 600;

}  // namespace

/// Unix times, or zero for unknown. The worker writes them; whoever asks for the limit reads them.
struct Allocation::Times {
  std::atomic<std::int64_t> start{0};
  std::atomic<std::int64_t> end{0};

  void query(const std::string& id, const std::vector<std::string>& environment) noexcept try {
    Pipe pipe;
    const Child squeue({"/bin/sh", "-c", R"(exec squeue -h -j "$1" -o '%S %e %l')", "sh", id},
                       environment, {}, pipe.in);
    pipe.in = {};
    const std::string answer = File(std::move(pipe.out)).read(4096);
    std::int64_t from = 0;
    std::int64_t to = 0;
    const int found = std::sscanf(answer.c_str(), "%" SCNd64 " %" SCNd64, &from, &to);
    if (found < 1) return;  // what was known stands
    start = from;
    end = answer.find("UNLIMITED") == std::string::npos ? to : 0;
  } catch (const std::exception&) {
    // As when there is no squeue, which is usual inside a container: the limit stays unknown.
  }
};

Allocation::Allocation(std::optional<double> limit_from_now, const Launch& launch)
    : limit_from_start_(limit_from_now), times_(std::make_shared<Times>()) {
  if (limit_from_now || !launch.under_slurm) return;
  // The plain id of an array's last task stands for the whole array.
  slurm_id_ = launch.task ? fmt::format("{}_{}", launch.task->array, launch.task->id) : launch.job;
  times_->start = number_in(variable, "SLURM_JOB_START_TIME").value_or(0);
  times_->end = number_in(variable, "SLURM_JOB_END_TIME").value_or(0);
  next_query_ = launch.task ? first_query_of_a_task : first_query;
  if (times_->end != 0) next_query_ = between_queries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    // These would filter or reformat the answer.
    if (!text.starts_with("SQUEUE_") && !text.starts_with("SLURM_TIME_FORMAT="))
      environment_.emplace_back(text);
  }
  environment_.emplace_back("SLURM_TIME_FORMAT=%s");
}

std::optional<TimeLimit> Allocation::limit(double elapsed) {
  if (limit_from_start_) return TimeLimit{elapsed, std::max(0.0, *limit_from_start_ - elapsed)};
  if (!slurm_id_.empty() && elapsed >= next_query_) {
    next_query_ = elapsed + between_queries;
    worker_.post_latest([times = times_, id = slurm_id_, environment = environment_] {
      times->query(id, environment);
    });
  }
  const auto start = static_cast<double>(times_->start);
  const auto end = static_cast<double>(times_->end);
  const double now = unix_time();
  // SLURM gives a job with no limit an end one year on.
  if (end == 0 || end - now > 300 * 86400) return std::nullopt;
  return TimeLimit{start > 0 ? std::max(elapsed, now - start) : elapsed, std::max(0.0, end - now)};
}

}  // namespace rankbar::detail
