#include "status/bar_memory.hpp"

#include <algorithm>
#include <utility>

namespace rankbar::detail {

/// The count is that of the slowest rank that has been heard. A rank's first update may come late
/// and be old, so the count waits for that rank's to catch up rather than run backwards.
void BarMemory::hold_lockstep_count(Seen& seen, BarStatus& bar) {
  if (bar.ranks > seen.ranks) {
    seen.floor = std::max(seen.floor, seen.count);
    seen.least_fraction = std::max(seen.least_fraction, seen.fraction);
  }
  const bool held = bar.state == State::running && bar.count < seen.floor;
  seen.count = bar.count;
  seen.fraction = bar.fraction;
  if (!held) {
    seen.floor = 0;
    seen.least_fraction.reset();
    return;
  }
  bar.count = seen.floor;
  if (bar.fraction) bar.fraction = std::max(bar.fraction, seen.least_fraction);
}

/// A rate is over the last seconds, in which a rank that has just ended still worked.
void BarMemory::fade_out_finished_ranks(double now, Seen& seen, BarStatus& bar) {
  const double window = std::min(10.0, bar.elapsed);
  const std::optional<double> running = bar.rate;
  if (std::exchange(seen.finished, bar.finished) < bar.finished && running && seen.rate > running) {
    seen.ended_rate = *seen.rate - *running;
    seen.ended_at = now;
  }
  if (running && bar.state == State::running && now - seen.ended_at < window)
    bar.rate = *running + seen.ended_rate * (1 - (now - seen.ended_at) / window);
  seen.rate = bar.rate;
}

void BarMemory::update(double now, std::vector<BarStatus>& bars) {
  for (BarStatus& bar : bars) {
    const auto [entry, is_new] = seen_.try_emplace(bar.name);
    Seen& seen = entry->second;
    if (is_new || seen.pass != bar.pass)
      seen = {.pass = bar.pass, .fraction = {}, .least_fraction = {}, .changed_at = now};
    if (bar.count != seen.count || bar.ranks != seen.ranks) seen.changed_at = now;
    // A rank that has ended the pass no longer says how long it has been quiet.
    if (bar.finished > 0) {
      bar.quiet = std::min(bar.quiet.value_or(now), now - seen.changed_at);
    }
    if (bar.work == Work::lockstep) {
      hold_lockstep_count(seen, bar);
    } else {
      seen.count = bar.count;
      fade_out_finished_ranks(now, seen, bar);
    }
    seen.ranks = bar.ranks;
  }
}

}  // namespace rankbar::detail
