#include "status/bar_memory.hpp"

#include <algorithm>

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
    }
    seen.ranks = bar.ranks;
  }
}

}  // namespace rankbar::detail
