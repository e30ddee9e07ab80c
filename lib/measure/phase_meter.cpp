#include "measure/phase_meter.hpp"

#include <algorithm>
#include <cmath>

namespace rankbar::detail {
namespace {

constexpr double window_samples = 375;
constexpr double window_steps = 40;
constexpr double least_steps = 15;
constexpr double least_samples = 50;

}  // namespace

double PhaseMeter::spacing(double time) { return std::clamp(time / 200, 0.04, 0.2); }

void PhaseMeter::observe(const RankSample& sample, const Activity& activity) {
  // Samples much closer than this are redundant, and one after a long gap gets a capped weight.
  const double sample_spacing = spacing(sample.time);
  time_ += sample.suspended;
  const double passed = sample.time - time_;
  keys_ = sample.phases;
  present_ = sample.phase;
  seconds_.resize(keys_.size());
  totals_.resize(keys_.size());
  if (!sample.at_random || passed < sample_spacing / 2) return;
  time_ = sample.time;
  if (keys_.empty()) return;
  if (!sample.closed && !sample.deferred) totals_[present_] += passed;
  if (!activity.is_stepping()) return;

  const double weight = std::min(passed, 2 * sample_spacing);
  const double keep = std::exp(
      -weight / std::max(window_samples * sample_spacing, window_steps * activity.usual_gap()));
  for (double& seconds : seconds_) seconds *= keep;
  seconds_[present_] += weight;
  all_seconds_ = all_seconds_ * keep + weight;
  samples_ = samples_ * keep + 1;
  steps_ = steps_ * keep + weight / std::max(activity.usual_gap(), sample_spacing);
}

std::optional<double> PhaseMeter::samples() const {
  if (steps_ < least_steps || samples_ < least_samples) return std::nullopt;
  return samples_;
}

std::vector<std::pair<Key, PhaseRecord>> PhaseMeter::shares(const JobRecord& job, int rank) const {
  std::vector<std::pair<Key, PhaseRecord>> shares;
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    PhaseRecord phase;
    phase.seconds = totals_[i];
    if (job.counts.running > 0 && i == present_) {
      phase.counts.inside = 1;
    }
    if (job.counts.sampled > 0) {
      phase.counts.ranks = 1;
      phase.share = seconds_[i] / all_seconds_;
      phase.live.most = {phase.share, rank};
      phase.live.least = phase.share;
    }
    if (is_running(phase)) phase.live.order = static_cast<Count>(i);
    shares.emplace_back(keys_[i], phase);
  }
  return shares;
}

}  // namespace rankbar::detail
