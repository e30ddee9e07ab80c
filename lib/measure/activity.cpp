#include "measure/activity.hpp"

#include <algorithm>
#include <utility>

#include "settings/config.hpp"

namespace rankbar::detail {
namespace {

bool at_rest(const PassSample& pass) {
  if (pass.ended_at) return true;
  if (pass.work == Work::queue) return false;
  if (pass.total) return pass.count() == *pass.total;
  return pass.source && pass.covered >= *pass.source;
}

bool untouched(const PassSample& pass) {
  return pass.added == 0 && !pass.has_stepped && !pass.ended_at;
}

}  // namespace

void Activity::observe(const RankSample& sample, std::span<const BarSample* const> moved) {
  moved_at_ += sample.suspended;
  now_ = sample.time;
  const bool was_running = running_;
  running_ = std::ranges::any_of(sample.bars, [](auto& bar) { return !bar.latest.ended_at; });
  // Whether a program that prints no progress is stuck, only its MPI calls can tell.
  if (sample.program && !sample.program->prints_progress) running_ = false;
  is_observed_ = std::ranges::all_of(
      sample.bars, [](auto& bar) { return bar.latest.ended_at || bar.latest.is_observed; });
  note_computing(sample);
  if (moved.empty()) return;

  if (was_running) learn(now_ - moved_at_);
  moved_at_ = now_;
  // The bar opened last is the innermost, and says best what the rank is doing.
  const BarSample& bar =
      **std::ranges::max_element(moved, {}, [](auto* one) { return one->latest.opened_at; });
  const PassSample& pass = bar.latest;
  waiting_ = at_rest(pass);
  first_step_ = untouched(pass) && !bar.previous;
  // A lockstep rank may be waiting for another, a queue's worker may have nothing to draw, and a
  // rank that never counts may be a coordinator.
  const bool is_lockstep = pass.work == Work::lockstep || pass.is_in_step;
  works_alone_ =
      pass.work == Work::shard && !is_lockstep && (!untouched(pass) || pass.total || pass.source);
  expected_ = is_lockstep || (!waiting_ && (works_alone_ || !untouched(pass)));
}

void Activity::note_computing(const RankSample& sample) {
  constexpr double least_load = 0.05;  // more than rankbar and an idle interpreter take
  computed_at_ += sample.suspended;
  if (now_ < cpu_read_at_ + 1) return;
  const double used = sample.cpu_seconds - std::exchange(cpu_seconds_, sample.cpu_seconds);
  if (used > least_load * (now_ - cpu_read_at_)) computed_at_ = now_;
  cpu_read_at_ = now_;
}

void Activity::learn(double gap) {
  if (first_step_) {
    first_gap_ = gap;
    gaps_ = 0;
    return;
  }
  ++gaps_;
  usual_gap_ += (gap - usual_gap_) / std::min(gaps_, 50.0);
  // A pause that has not come again for twice as long as it took to come first was an outage.
  if (now_ > 3 * longest_ended_ + gap) longest_ = recurring_;
  recurring_ = std::max(recurring_, std::min(gap, longest_));
  if (gap > longest_) {
    longest_ = gap;
    longest_ended_ = now_;
  }
}

double Activity::timeout() const {
  const double grace = first_step_ ? first_step_grace : 1;
  if (stall_after_) return std::max(grace * *stall_after_, 2 * recurring_);
  const double early = gaps_ < 3 ? 3 * first_gap_ : 0;  // every step may be as long as the first
  return std::max(
      {grace * default_stall_timeout, early, 2 * longest_, 3 * recurring_, 6 * usual_gap_});
}

bool Activity::is_stepping() const {
  return busy() && !first_step_ && gaps_ > 0 && now_ - moved_at_ < std::max(0.5, 3 * usual_gap_);
}

JobRecord Activity::share(int rank) const {
  JobRecord job;
  job.counts.ranks = 1;
  if (!running_) return job;
  const double quiet = now_ - moved_at_;
  job.counts.running = 1;
  job.counts.busy = busy() ? 1 : 0;
  job.counts.expected = expected_ ? 1 : 0;
  job.live.quiet = quiet;
  job.live.usual_gap = gaps_ > 0 ? usual_gap_ : first_gap_;
  job.live.timeout = timeout();
  if (is_observed_) {
    job.counts.observed = 1;
    job.program.live.idle = now_ - computed_at_;
  }
  if (busy() && works_alone_ && quiet > timeout()) {
    job.counts.stalled = 1;
    job.live.stalled = {quiet, rank};
  }
  return job;
}

}  // namespace rankbar::detail
