#include "exchange/store/snapshot_aggregator.hpp"

#include <algorithm>

#include "eta/forecast.hpp"
#include "record/pass_totals.hpp"

namespace rankbar::detail {

void SnapshotAggregator::put(ReceivedSnapshot&& received) {
  RankSnapshot& snapshot = received.snapshot;
  locations_.set(snapshot.report.rank, snapshot.host, snapshot.pid);
  // A speaker that has been replaced may still deliver an older one.
  Heartbeat& latest =
      heartbeats_.try_emplace(snapshot.report.rank, received.heartbeat).first->second;
  if (received.heartbeat.time >= latest.time) latest = received.heartbeat;
  overlay_.add_report(std::move(snapshot.report), labels_, received.time);
}

/// A rank stays silent until it is heard, even if the reader is held up meanwhile.
bool SnapshotAggregator::is_silent(int rank, Listening listening) {
  if (const auto found = found_silent_.extract(rank)) listening.since = found.mapped();
  if (!heartbeats_.at(rank).is_silent(listening)) return false;
  found_silent_[rank] = listening.since;
  return true;
}

void SnapshotAggregator::check_heartbeats(double now, const Listening& listening, View& view) {
  Coverage& coverage = view.coverage;
  view.unheard = ranks_ - static_cast<int>(overlay_.by_rank().size());
  JobRecord heard;
  bool all_recent = true;
  for (const auto& [rank, reports] : overlay_.by_rank()) {
    const JobRecord job = job_of(reports);
    if (job.counts.closed > 0) continue;
    const Heartbeat& heartbeat = heartbeats_.at(rank);
    const double age = now - reports.heard_at;
    if (is_silent(rank, listening)) {
      coverage.silent.push_back(rank);
      coverage.silent_for = std::max(coverage.silent_for, age);
      continue;
    }
    coverage.age = std::max(coverage.age, age);
    if (!heartbeat.has_expired(listening)) {
      ++view.alive;
      view.deferred += static_cast<int>(job.counts.deferred);
    }
    const bool recent = !heartbeat.cannot_write && age <= freshness_timeout(heartbeat.period);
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
}

/// The ranks never see a merge, so the reader estimates for each what it would have with `pool`.
void SnapshotAggregator::add_rank(Snapshot& sum, int rank,
                                  const ReportOverlay::RankReports& reports,
                                  const Table<BarRecord>& pool, const Coverage& coverage) {
  const bool silent = std::ranges::binary_search(coverage.silent, rank);
  for_each_part([&]<class Part>() {
    if (silent && std::is_same_v<Part, HardwareRecord>) return;
    Table<Part>& table = sum.of<Part>();
    for (const auto& [key, news] : reports.news.template of<Part>()) {
      if (table.size() >= most_keys<Part> && !table.contains(key)) continue;
      Part share = news.now.value;
      if constexpr (std::is_same_v<Part, BarRecord>) {
        if (!pool.contains(key)) continue;
        const BarRecord& pooled = pool.at(key).value;
        if (is_running(share) && share.pass == pooled.pass)
          project(share.latest, pooled.latest, rank);
        if (silent) share.latest.reals.rate = 0;
      }
      merge(table[key].value, share);
    }
  });
}

SnapshotAggregator::View SnapshotAggregator::view(double now, const Listening& listening) {
  View view;
  check_heartbeats(now, listening, view);
  Table<BarRecord> pool;
  for (const auto& [rank, reports] : overlay_.by_rank()) add_news(pool, reports);
  for (const auto& [rank, reports] : overlay_.by_rank()) {
    if (rank != own_rank_) add_rank(view.merged, rank, reports, pool, view.coverage);
  }
  if (overlay_.by_rank().contains(own_rank_)) {
    view.other_ranks = view.merged;
    add_rank(view.merged, own_rank_, overlay_.by_rank().at(own_rank_), pool, view.coverage);
  }
  for (auto& [key, bar] : view.merged.of<BarRecord>())
    bar.value.closed = job_in(view.merged).counts.closed;
  return view;
}

}  // namespace rankbar::detail
