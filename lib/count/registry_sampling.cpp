// How rankbar reads a Registry.

#include "count/phases.hpp"
#include "count/registry.hpp"

namespace rankbar::detail {

void Registry::observe_device(Name& name, double now) const {
  name.device.observe(now);
  if (name.draining && !name.device.in_flight(now)) end_draining(name);
}

/// A pass that the host has ended keeps running for as long as its GPU still counts.
PassSample Registry::latest_of(const Name& name) {
  if (name.running.empty() && !name.draining) return name.ended;
  PassSample sample = name.draining ? name.ended : running_sample(name);
  sample.added = saturating_add(sample.added, name.device.reached());
  sample.ended_at.reset();
  return sample;
}

StopRecord Registry::stop_record() const {
  StopRecord record;
  record.counts.asking = stop_flags_.has_asked ? 1 : 0;
  record.peaks.calls = stop_flags_.calls();
  if (stop_flags_.is_requested) record.peaks.requester = 0;
  return record;
}

RankSample Registry::read_locked(double now, std::uint32_t phase) const {
  RankSample sample{.time = now, .closed = closed_, .failed = failed_};
  sample.deferred = deferred_ && !closed_;
  sample.program = program_;
  sample.trainer_times = trainer_times_;
  sample.error = error_;
  sample.watches_loss = watches_loss_;
  sample.bad_loss = bad_loss_;
  sample.stop = closed_ ? stop_at_close_ : stop_record();
  for (const Key key : active_) {
    const Name& stored = names_.at(key);
    // `peek` must see the GPU's part end too, but may change nothing.
    std::optional<Name> copy = stored.draining ? std::optional(stored) : std::nullopt;
    if (copy) observe_device(*copy, now);
    const Name& name = copy ? *copy : stored;
    sample.bars.push_back({key, name.first_opened, latest_of(name), name.previous});
  }
  sample.phases = phase_keys_;
  sample.phase = phase < phase_keys_.size() ? phase : no_phase;
  sample.labels = new_labels_;
  return sample;
}

RankSample Registry::peek() const {
  const std::uint32_t phase = phases::present();
  const std::lock_guard lock(mutex_);
  return read_locked(context_->now(), phase);
}

RankSample Registry::sample() {
  const std::uint32_t phase = phases::present();
  const std::lock_guard lock(mutex_);
  const double now = context_->now();
  for (const Key key : active_) observe_device(names_.at(key), now);
  for (const std::string& text : phases::names_from(phase_keys_.size()))
    phase_keys_.push_back(label(NameKind::phase, text));
  RankSample sample = read_locked(now, phase);
  new_labels_.clear();
  std::erase_if(active_, [&](Key key) {
    const Name& name = names_.at(key);
    return name.running.empty() && !name.draining;
  });
  return sample;
}

}  // namespace rankbar::detail
