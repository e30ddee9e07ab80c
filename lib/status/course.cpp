#include "status/course.hpp"

#include <algorithm>
#include <utility>

#include "record/pass_totals.hpp"
#include "status/validity.hpp"

namespace rankbar::detail {
namespace {

const PassRecord& pass_of(const BarStatus& bar, const Snapshot& merged) {
  return value_in<BarRecord>(merged, key_of(NameKind::bar, bar.name)).latest;
}

/// The count that the pass had from the start, or has skipped to.
Count first_count_of(const BarStatus& bar, const PassRecord& pass) {
  const Count initial = bar.work == Work::shard ? pass.counts.initial : *pass.peaks.initial;
  const Count copies = bar.work == Work::lockstep ? std::max<Count>(1, pass.counts.opened) : 1;
  return saturating_add(initial, to_count(pass.reals.skipped_items) / copies);
}

}  // namespace

/// Bars that come before a trainer's first step in lockstep, as for loading, belong to its start.
bool CourseMeter::has_stepped(const Status& status, const Snapshot& merged) {
  bool has_moved = false;
  for (const BarStatus& bar : status.bars) {
    const PassRecord& pass = pass_of(bar, merged);
    const std::pair position(bar.pass, pass.counts.count - pass.counts.initial);
    if (std::exchange(positions_[bar.name], position) == position ||
        bar.count <= first_count_of(bar, pass))
      continue;
    has_moved = true;
    if (bar.work != Work::lockstep || std::exchange(has_lockstep_steps_, true)) continue;
    if (job_in(merged).waits.counts.using_torch == 0) continue;
    is_stepping_ = false;
    settled_.start_up += std::exchange(settled_.steps, 0);
  }
  return has_moved;
}

Course CourseMeter::with_open_stretch(double now, const JobRecord& job, bool ends_in_a_step) const {
  Course course = settled_;
  double left = std::max(0.0, now - settled_at_);
  const auto take = [&](double most) {
    const double taken = std::clamp(most, 0.0, left);
    left -= taken;
    return taken;
  };
  course.suspended += take(suspended_ - course.suspended);
  course.hangs += take(hung_until_ - settled_at_);
  if (!is_stepping_) course.start_up += take(left);
  if (const UsageRecord::Peaks& seen = job.usage.peaks; seen.data) {
    const double before = course.checkpoints.value_or(0);
    const double saving = take(*seen.checkpoints - passed_over_.checkpoints - before);
    course.checkpoints = before + saving;
    if (saving > 0) course.steps_since_checkpoint = 0;
    course.data =
        course.data.value_or(0) + take(*seen.data - passed_over_.data - course.data.value_or(0));
  }
  (ends_in_a_step ? course.steps : course.ending) += left;
  if (ends_in_a_step && course.steps_since_checkpoint) *course.steps_since_checkpoint += left;
  return course;
}

Course CourseMeter::update(const Status& status, const Evidence& evidence,
                           const std::map<std::string, double>& seconds_of_bars, double suspended) {
  suspended_ = suspended;
  const JobRecord& job = job_in(evidence.merged);
  const bool is_step = has_stepped(status, evidence.merged);
  // In the start, there is no last step from which a hang would count.
  if (stall_of(status) != nullptr && hung_until_ <= settled_at_ && !is_stepping_) {
    const double began = std::max(settled_at_, status.elapsed - standstill_in(job));
    settled_.start_up += began - std::exchange(settled_at_, began);
  }
  if (stall_of(status) != nullptr && !is_step) hung_until_ = status.elapsed;
  Course course = with_open_stretch(status.elapsed, job, is_step);
  if (is_step) {
    if (!is_stepping_ || hung_until_ > settled_at_) {
      passed_over_ = {*job.usage.peaks.data - course.data.value_or(0),
                      *job.usage.peaks.checkpoints - course.checkpoints.value_or(0)};
    }
    settled_ = course;
    settled_at_ = status.elapsed;
    is_stepping_ = true;
  }
  const auto longest =
      std::ranges::max_element(seconds_of_bars, {}, [](const auto& bar) { return bar.second; });
  for (const BarStatus& bar : status.bars) {
    if (longest == seconds_of_bars.end() || bar.name != longest->first || bar.pass > 1) continue;
    course.bar = bar.name;
    course.first_count = first_count_of(bar, pass_of(bar, evidence.merged));
  }
  return course;
}

}  // namespace rankbar::detail
