#include "measure/rank_meter.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

#include "record/numbers.hpp"
#include "record/pass_totals.hpp"

namespace rankbar::detail {
namespace {

ProgramRecord share_of(const ProgramSample& program, int rank) {
  ProgramRecord share;
  share.counts.ranks = 1;
  if (program.exit) {
    share.counts.succeeded = program.exit->code == 0 ? 1 : 0;
    if (program.exit->code != 0)
      share.live.first_failure = ProgramRecord::failure_order(*program.exit);
    share.counts.failed = program.exit->code != 0 && !program.exit->after_a_signal ? 1 : 0;
    if (share.counts.failed > 0) share.live.failed = RankSpan::of(rank);
    return share;
  }
  share.live.idle = program.idle_for;
  if (program.stopped_for) {
    share.counts.stopped = 1;
    share.live.stopped = {*program.stopped_for, rank};
  }
  return share;
}

FaultRecord faults_in(const RankSample& sample, int rank) {
  FaultRecord share;
  share.counts.watching_loss = sample.watches_loss ? 1 : 0;
  if (sample.error) share.live.first_error = FaultRecord::order_of(*sample.error, rank);
  if (sample.bad_loss) {
    share.live.bad_loss_at = FaultRecord::order_of(*sample.bad_loss);
    share.live.first_bad_loss = {*share.live.bad_loss_at, rank};
  }
  return share;
}

}  // namespace

void RankMeter::observe(const RankSample& sample) {
  faults_ = faults_in(sample, rank_);
  trainer_times_ = sample.trainer_times;
  program_ = sample.program;
  time_ = sample.time;
  suspended_ += sample.suspended;
  closed_ = sample.closed;
  failed_ = sample.failed;
  deferred_ = sample.deferred;
  stop_ = sample.stop;
  std::vector<const BarSample*> moved;
  for (const BarSample& bar : sample.bars) {
    if (bars_[bar.key].observe(time_, bar, sample.suspended)) moved.push_back(&bar);
  }
  activity_.observe(sample, moved);
  phases_.observe(sample, activity_);
  if (sample.at_random && !closed_ && !deferred_) waits_.observe(time_ - suspended_, sample.waits);
}

void RankMeter::observe(const HardwareSample& sample) {
  // News after closing would hold the job open. And `rankbar run` could measure only itself.
  if (!closed_ && !program_) hardware_.observe(sample);
}

template <class Part>
void RankMeter::put(Key key, const Part& value) {
  Entry<Part>& entry = snapshot_.of<Part>()[key];
  entry.time = time_;
  // Parts have no padding, and a change of bits is what the other ranks need to hear of.
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison)
  if (std::memcmp(&entry.value, &value, sizeof value) == 0) return;
  entry.value = value;
  ++entry.stamp;
}

bool RankMeter::stands_still() const {
  const JobRecord own = activity_.share(rank_);
  return (!program_ && own.counts.observed == 0 && at_standstill(own)) ||
         (!closed_ && !deferred_ && waits_.share(rank_).is_stalled());
}

void RankMeter::nest() {
  std::vector<BarMeter*> running;
  for (auto& [key, meter] : bars_) {
    if (!meter.sample().latest.ended_at) running.push_back(&meter);
  }
  // Innermost first. Of two that opened at once, that is the one with more steps.
  std::ranges::sort(running, std::greater{}, [](const BarMeter* meter) {
    const PassSample& pass = meter->sample().latest;
    return std::pair(pass.opened_at, pass.total.value_or(max_count));
  });
  const BarMeter* next = nullptr;
  for (BarMeter* meter : running) meter->set_inner_bar(time_, std::exchange(next, meter));
}

/// The time that an item takes, less the waiting. Ranks in lockstep all take the same time for a
/// step, so they differ only if their waiting is measured.
double RankMeter::slowness(const JobRecord& job) {
  double rate = 0;
  for (const auto& [key, meter] : bars_) {
    const PassRecord& pass = value_in<BarRecord>(snapshot_, key).latest;
    if (work_of(pass) == Work::lockstep || pass.peaks.unit == mpi_calls_key) continue;
    has_had_own_items_ = true;
    rate = std::max(rate, pass.reals.rate);
  }
  const double working = std::max(0.01, 1 - *job.waits.live.recent_share);
  if (!has_had_own_items_) return job.waits.counts.ranks > 0 ? working : 0;
  return rate > 0 && activity_.busy() ? working * std::max(1 / rate, *job.live.quiet) : 0;
}

const Snapshot& RankMeter::write(const Snapshot& merged) {
  nest();
  for (const auto& [key, meter] : bars_) {
    const BarSample& bar = meter.sample();
    put(key, meter.share(time_, value_in<BarRecord>(merged, key), rank_));
    for (const MetricSample& metric : bar.latest.metrics)
      put(metric.key, meter.share(time_, metric));
  }
  // A counter that the next pass did not ask for again has ended too.
  for (auto& [key, entry] : snapshot_.of<MetricRecord>()) {
    if (entry.time == time_ || !is_running(entry.value)) continue;
    entry.value.counts.running = 0;
    ++entry.stamp;
  }
  std::erase_if(bars_, [](const auto& bar) { return bar.second.sample().latest.ended_at; });

  JobRecord job = activity_.share(rank_);
  job.counts.closed = closed_ ? 1 : 0;
  job.counts.failed = failed_ ? 1 : 0;
  job.counts.deferred = deferred_ ? 1 : 0;
  job.stop = stop_;
  if (stop_.peaks.requester) job.stop.peaks.requester = rank_;
  if (!closed_) job.stop.peaks.longest_step = activity_.longest_gap();
  if (program_) job.program = share_of(*program_, rank_);
  if (!closed_ && !deferred_) job.waits = waits_.share(rank_);
  if (job.live.stalled && job.waits.counts.waiting > 0)
    job.live.stalled = {job.live.stalled.value(), rank_, 1};
  if (const auto samples = phases_.samples(); samples && activity_.busy()) {
    job.counts.sampled = 1;
    job.live.samples = *samples;
  }
  job.usage.reals = waits_.totals();
  if (trainer_times_) job.usage.peaks = {trainer_times_->data, trainer_times_->checkpoints};
  job.faults = faults_;
  const auto band = static_cast<std::size_t>(UsageRecord::band_of(rank_, ranks_));
  if (!closed_ && !deferred_) job.usage.slowness[band] = to_peak(slowness(job));
  put(job_key, job);
  for (const auto& [key, phase] : phases_.shares(job, rank_)) put(key, phase);
  for (std::size_t i = 0; i < sensor_names.size(); ++i) {
    const auto sensor = static_cast<Sensor>(i);
    const HardwareRecord share = hardware_.share(sensor, rank_, closed_);
    if (is_running(share) || snapshot_.of<HardwareRecord>().contains(key_of(sensor)))
      put(key_of(sensor), share);
  }
  return snapshot_;
}

}  // namespace rankbar::detail
