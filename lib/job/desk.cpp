#include "job/desk.hpp"

#include <algorithm>

namespace rankbar::detail {

double Desk::sample() {
  RankSample sample = registry_->sample();
  for (auto& [key, label] : sample.labels) labels[key] = std::move(label);
  meter_.observe(sample);

  // Phases need many samples. So does a young pass, whose rate rests on the times of a few steps.
  constexpr double often = 0.04;
  constexpr double seldom = 0.2;
  double gap = seldom;
  for (const BarSample& bar : sample.bars) {
    const double age = sample.time - bar.latest.opened_at;
    gap = std::min(gap, sample.phases.empty() ? std::max(often, age / 200) : often);
  }
  return gap;
}

void Desk::sample_hardware(double now) {
  if (!hardware_.due(now)) return;
  const HardwareSample sample = hardware_.sample(now, registry_->gpu());
  const std::lock_guard lock(mutex);
  meter_.observe(sample);
}

const Sheet& Desk::own(const Sheet& merged) {
  sample();
  return meter_.write(merged);
}

}  // namespace rankbar::detail
