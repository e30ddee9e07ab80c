#include "job/postbag.hpp"

#include <algorithm>

#include "estimate/forecast.hpp"

namespace rankbar::detail {

void Postbag::put(Letter letter, double written_at) {
  roster_.set(letter.report.rank, letter.host, letter.pid);
  periods_[letter.report.rank] = letter.period;
  ledger_.enter(std::move(letter.report), labels_, written_at);
}

Postbag::View Postbag::view(double now, double listening_since, double listened_at) const {
  View view;
  Coverage& coverage = view.coverage;
  view.unheard = ranks_ - static_cast<int>(ledger_.accounts().size());
  for (const auto& [rank, account] : ledger_.accounts()) {
    if (job_of(account).counts.closed > 0) continue;
    if (listened_at - std::max(account.heard_at, listening_since) >
        lifetime_of(periods_.at(rank))) {
      coverage.silent.push_back(rank);
      coverage.silent_for = std::max(coverage.silent_for, now - account.heard_at);
    } else {
      ++view.alive;
      coverage.age = std::max(coverage.age, now - account.heard_at);
    }
  }
  if (view.alive == 0) coverage.age = coverage.silent_for;
  coverage.complete = coverage.silent.empty() && view.unheard == 0;

  // The ranks never see a merge, so the reader does for each what it would have done with one.
  Sheet pool;
  ledger_.add_to(pool);
  view.merged = pool;
  view.merged.of<BarRecord>().clear();
  view.merged.of<HardwareRecord>().clear();
  Count closed = 0;
  for (const auto& [rank, account] : ledger_.accounts()) {
    closed += job_of(account).counts.closed;
    const bool silent = std::ranges::binary_search(coverage.silent, rank);
    for (const auto& [key, news] : account.news.of<HardwareRecord>()) {
      if (!silent) merge(view.merged.of<HardwareRecord>()[key].value, news.now.value);
    }
    for (const auto& [key, news] : account.news.of<BarRecord>()) {
      if (!pool.of<BarRecord>().contains(key)) continue;
      BarRecord share = news.now.value;
      const BarRecord& pooled = value_in<BarRecord>(pool, key);
      if (is_running(share) && share.pass == pooled.pass)
        project(share.latest, pooled.latest, rank);
      if (silent) share.latest.reals.rate = 0;
      merge(view.merged.of<BarRecord>()[key].value, share);
    }
  }
  for (auto& [key, bar] : view.merged.of<BarRecord>()) bar.value.closed = closed;
  return view;
}

}  // namespace rankbar::detail
