#include "measure/local_state.hpp"

#include <algorithm>
#include <utility>

namespace rankbar::detail {

void LocalState::observe(bool at_random) {
  RankSample sample = registry_->sample();
  sample.at_random = at_random;
  constexpr double suspension = 1;
  const double due = std::max<double>(next_sample_, std::exchange(sampled_at_, sample.time));
  if (expects_samples_ && sample.time - due > suspension) sample.suspended = sample.time - due;
  for (auto& [key, label] : sample.labels) labels[key] = std::move(label);
  meter_.observe(sample);

  if (!at_random && !sample.phases.empty()) return;

  // Phases need many samples. So does a young bar, whose rate rests on the times of a few steps.
  constexpr double often = 0.04;
  constexpr double seldom = 0.35;  // so that the rounds' own samples are as a rule enough
  double gap = seldom;
  for (const BarSample& bar : sample.bars) {
    gap = std::min(gap, std::max(often, (sample.time - bar.first_opened) / 100));
    if (!sample.phases.empty()) gap = std::min(gap, PhaseMeter::spacing(sample.time));
  }
  // At uneven times, lest the samples fall in step with the application's loop.
  next_sample_ = sample.time + gap * std::uniform_real_distribution(0.6, 1.4)(random_);
}

void LocalState::sample_hardware(double now) {
  if (now < hardware_.next()) return;
  const HardwareSample sample = hardware_.sample(now, registry_->gpu());
  const std::lock_guard lock(mutex);
  meter_.observe(sample);
}

const Snapshot& LocalState::own(const Snapshot& merged) {
  observe(false);
  return meter_.write(merged);
}

}  // namespace rankbar::detail
