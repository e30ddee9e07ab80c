#include "status/attempts.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "alerts/time_limit.hpp"
#include "record/numbers.hpp"

#include "status/validity.hpp"

namespace rankbar::detail {
namespace {

/// The runs of one allocation or, outside SLURM, runs that overlap.
struct Attempt {
  double began = 0;
  const Run* last = nullptr;

  double elapsed() const { return last->written_at - began; }
};

std::vector<Attempt> attempts_in(const std::vector<Run>& runs) {
  const auto began = [](const Run* run) { return run->written_at - run->status.elapsed; };
  std::vector<const Run*> in_order;
  in_order.reserve(runs.size());
  for (const Run& run : runs) in_order.push_back(&run);
  std::ranges::sort(in_order, {}, began);
  std::vector<Attempt> attempts;
  for (const Run* run : in_order) {
    const Status& status = run->status;
    const Run* before = attempts.empty() ? nullptr : attempts.back().last;
    const bool same_allocation = before != nullptr &&
                                 status.allocation == before->status.allocation &&
                                 status.attempt == before->status.attempt;
    const bool overlaps = before != nullptr && (before->status.state == State::running ||
                                                began(run) < before->written_at - 0.1);
    if (same_allocation && (in_one_script(status, before->status) || overlaps)) {
      if (run->written_at > before->written_at) attempts.back().last = run;
      continue;
    }
    const bool was_complete = before != nullptr && before->status.state == State::done &&
                              std::ranges::none_of(before->status.bars, ended_short);
    const bool is_requeued =
        status.attempt > 0 && before != nullptr && status.allocation == before->status.allocation;
    if (was_complete && !is_requeued) attempts.clear();
    attempts.push_back({began(run), run});
  }
  return attempts;
}

/// Seconds of work that are left, by the ETA or, after a stop, by the mean rate.
std::optional<double> work_left_in(const Status& status) {
  if (const auto eta = longest_eta(status)) return eta->expected;
  std::optional<double> left;
  for (const BarStatus& bar : status.bars) {
    if (bar.state != State::stopped) continue;
    if (!bar.total || !(bar.rate > 0)) return std::nullopt;
    left = std::max(left.value_or(0), real(*bar.total - bar.count) / *bar.rate);
  }
  return left;
}

std::optional<int> further_allocations(const Attempt& latest) {
  const Status& status = latest.last->status;
  std::optional<double> left = work_left_in(status);
  // A wrapped program that has stopped itself, as at a limit of its own, will do so again.
  const bool has_own_limit = status.state == State::stopped && !status.program.empty();
  const double usable = has_own_limit ? status.elapsed : latest.last->usable_time.value_or(0);
  if (!left || usable <= 0) return std::nullopt;
  if (status.state == State::running) *left -= std::max(0.0, usable - status.elapsed);
  return static_cast<int>(std::clamp(std::ceil(*left / usable), 0.0, 1e6));
}

}  // namespace

bool in_one_script(const Status& one, const Status& other) {
  if (one.allocation != other.allocation || one.attempt != other.attempt) return false;
  return !one.allocation.empty() || (!one.script.empty() && one.script == other.script);
}

double start_of_attempts(const std::vector<Run>& runs) {
  const std::vector<Attempt> attempts = attempts_in(runs);
  return attempts.empty() ? 0 : attempts.front().began;
}

std::optional<Attempts> attempts_of(const std::vector<Run>& runs) {
  const std::vector<Attempt> attempts = attempts_in(runs);
  if (attempts.empty()) return std::nullopt;
  Attempts all{0, 0, further_allocations(attempts.back())};
  std::map<std::string, std::int64_t> requeues;  // SLURM also counts attempts that left no run
  for (const Attempt& attempt : attempts) {
    const Status& status = attempt.last->status;
    const std::int64_t before = requeues.try_emplace(status.allocation, -1).first->second;
    all.count += static_cast<int>(std::clamp<std::int64_t>(status.attempt - before, 1, 10'000));
    requeues[status.allocation] = status.attempt;
    all.elapsed += attempt.elapsed();
  }
  return all;
}

}  // namespace rankbar::detail
