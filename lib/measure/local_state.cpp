#include "measure/local_state.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

namespace rankbar::detail {

RankSample LocalState::completed(RankSample sample) const {
  sample.suspended = suspended() - suspended_;
  if (std::ranges::any_of(sample.bars, [](const BarSample& bar) { return bar.latest.is_observed; }))
    sample.cpu_seconds = static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  return sample;
}

void LocalState::observe(bool at_random) {
  RankSample sample = completed(registry_->sample());
  sample.at_random = at_random;
  suspended_ += sample.suspended;
  if (at_random && sample_waits) sample.waits = sample_waits();
  if (at_random) measures_waits_ = sample.waits.has_value();
  // Other samples put the random one off, so they too must notice when waits can be measured.
  if (!at_random && !measures_waits_ && sample_waits) measures_waits_ = sample_waits().has_value();
  for (auto& [key, label] : sample.labels) labels[key] = std::move(label);
  meter_.observe(sample);

  if (!at_random && (!sample.phases.empty() || measures_waits_)) return;

  // Phases and waits need many samples. So does a young bar, whose rate rests on the times of a few
  // steps.
  constexpr double often = 0.04;
  constexpr double seldom = 0.35;  // each round takes a sample of its own too
  double gap = measures_waits_ ? PhaseMeter::spacing(sample.time) : seldom;
  for (const BarSample& bar : sample.bars) {
    gap = std::min(gap, std::max(often, (sample.time - bar.first_opened) / 100));
    if (!sample.phases.empty()) gap = std::min(gap, PhaseMeter::spacing(sample.time));
  }
  // Random gaps keep the samples from falling in step with the program's loop.
  next_sample_ = sample.time + gap * std::uniform_real_distribution(0.6, 1.4)(random_);
}

void LocalState::sample_hardware(double now) {
  if (now < hardware_.next()) return;
  const HardwareSample sample = hardware_.sample(now, registry_->gpu());
  const std::lock_guard lock(mutex);
  meter_.observe(sample);
}

std::pair<Snapshot, Labels> LocalState::preview(const Snapshot& merged) const {
  std::unique_lock lock(mutex);
  RankMeter meter = meter_;
  Labels names = labels;
  RankSample sample = completed(registry_->peek());
  lock.unlock();
  sample.at_random = false;
  names.insert(sample.labels.begin(), sample.labels.end());
  meter.observe(sample);
  return {meter.write(merged), std::move(names)};
}

const Snapshot& LocalState::own(const Snapshot& merged) {
  observe(false);
  return meter_.write(merged);
}

}  // namespace rankbar::detail
