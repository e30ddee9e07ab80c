#include "exchange/store/snapshot_aggregator.hpp"

#include <algorithm>

#include "eta/forecast.hpp"

namespace rankbar::detail {

void SnapshotAggregator::put(ReceivedSnapshot received) {
  RankSnapshot& snapshot = received.snapshot;
  locations_.set(snapshot.report.rank, snapshot.host, snapshot.pid);
  heartbeats_[snapshot.report.rank] = received.sign;
  overlay_.enter(std::move(snapshot.report), labels_, received.time);
}

SnapshotAggregator::View SnapshotAggregator::view(double now, const Listening& listening) const {
  View view;
  Coverage& coverage = view.coverage;
  view.unheard = ranks_ - static_cast<int>(overlay_.by_rank().size());
  JobRecord heard;
  bool all_recent = true;
  for (const auto& [rank, reports] : overlay_.by_rank()) {
    const JobRecord job = job_of(reports);
    if (job.counts.closed > 0) continue;
    const Heartbeat& sign = heartbeats_.at(rank);
    const double age = now - reports.heard_at;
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
    const bool recent = !sign.cannot_write && age <= freshness_timeout(sign.period);
    if (recent) merge(heard, job);
    all_recent = all_recent && recent;
  }
  if (view.alive == 0) coverage.age = std::max(coverage.age, coverage.silent_for);
  coverage.complete = coverage.silent.empty() && view.unheard == 0 && all_recent;
  if (!coverage.silent.empty()) {
    coverage.heard = heard;
  } else if (!coverage.complete && heard.counts.expected > 0 && at_standstill(heard) &&
             now > freshness_timeout(snapshot_period(ranks_, 0, 0))) {
    coverage.heard = heard;
    coverage.why_unheard = "not all ranks can be heard";
  }

  // The ranks never see a merge, so the reader does for each what it would have done with one.
  Snapshot pool;
  overlay_.add_to(pool);
  view.merged = pool;
  view.merged.of<BarRecord>().clear();
  view.merged.of<HardwareRecord>().clear();
  Count closed = 0;
  for (const auto& [rank, reports] : overlay_.by_rank()) {
    closed += job_of(reports).counts.closed;
    const bool silent = std::ranges::binary_search(coverage.silent, rank);
    for (const auto& [key, news] : reports.news.of<HardwareRecord>()) {
      if (!silent) merge(view.merged.of<HardwareRecord>()[key].value, news.now.value);
    }
    for (const auto& [key, news] : reports.news.of<BarRecord>()) {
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
