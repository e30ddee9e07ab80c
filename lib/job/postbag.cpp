#include "job/postbag.hpp"

#include <algorithm>

#include "estimate/forecast.hpp"

namespace rankbar::detail {

void Postbag::put(Arrival arrival) {
  Letter& letter = arrival.letter;
  roster_.set(letter.report.rank, letter.host, letter.pid);
  signs_[letter.report.rank] = arrival.sign;
  ledger_.enter(std::move(letter.report), labels_, arrival.time);
}

Postbag::View Postbag::view(double now, const Listening& listening) const {
  View view;
  Coverage& coverage = view.coverage;
  view.unheard = ranks_ - static_cast<int>(ledger_.accounts().size());
  JobRecord heard;
  bool all_recent = true;
  for (const auto& [rank, account] : ledger_.accounts()) {
    const JobRecord job = job_of(account);
    if (job.counts.closed > 0) continue;
    const LifeSign& sign = signs_.at(rank);
    const double age = now - account.heard_at;
    if (sign.is_silent(listening)) {
      coverage.silent.push_back(rank);
      coverage.silent_for = std::max(coverage.silent_for, age);
      continue;
    }
    coverage.age = std::max(coverage.age, age);
    if (!sign.has_lapsed(listening)) {
      ++view.alive;
      view.deferred += static_cast<int>(job.counts.deferred);
    }
    const bool recent = !sign.cannot_write && age <= lifetime_of(sign.period);
    if (recent) merge(heard, job);
    all_recent = all_recent && recent;
  }
  if (view.alive == 0) coverage.age = std::max(coverage.age, coverage.silent_for);
  coverage.complete = coverage.silent.empty() && view.unheard == 0 && all_recent;
  if (!coverage.silent.empty()) {
    coverage.heard = heard;
  } else if (!coverage.complete && heard.counts.expected > 0 && at_standstill(heard) &&
             now > lifetime_of(letter_period(ranks_, 0, 0))) {
    coverage.heard = heard;
    coverage.why_unheard = "not all ranks can be heard";
  }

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
