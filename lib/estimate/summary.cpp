#include "estimate/summary.hpp"

#include <algorithm>
#include <map>

#include "estimate/forecast.hpp"
#include "estimate/numbers.hpp"
#include "estimate/pass_totals.hpp"

namespace rankbar::detail {
namespace {

State state_of(const BarRecord& bar, int ranks, Count closed) {
  const PassRecord::Counts& counts = bar.latest.counts;
  if (is_running(bar)) return State::running;
  if (counts.failed > 0) return State::failed;
  const bool all_past_it = counts.finished - counts.closed + bar.closed >= ranks || closed >= ranks;
  return all_past_it ? State::done : State::idle;
}

void add_total(BarStatus& status, const PassRecord& pass) {
  status.total = given_total_of(pass);
  if (status.total == max_count) status.total.reset();  // the sum has saturated
  if (status.total) return;
  if (pass.running() == 0) {
    if (pass.counts.failed == 0) status.total = status.count;
  } else if (const auto length = estimate_length(pass)) {
    status.total = std::max(status.count, to_count(*length));
    status.estimated = true;
  }
}

std::optional<double> rate_of(const BarStatus& status, const PassRecord& pass) {
  if (pass.running() > 0) {
    if (pass.reals.rate <= 0) return std::nullopt;
    return pass.reals.rate / (status.work == Work::lockstep ? real(pass.running()) : 1);
  }
  if (status.elapsed <= 0) return std::nullopt;
  const Count initial = status.work == Work::shard ? pass.counts.initial : *pass.peaks.initial;
  return real(std::max<Count>(0, status.count - initial)) / status.elapsed;
}

/// A bar's status while its counters and gauges are being collected.
struct Draft {
  const BarRecord* bar;
  BarStatus status;
  Count ended_metrics = 0;
};

void add_metric(Draft& draft, const Label& label, const MetricRecord& metric) {
  BarStatus& status = draft.status;
  draft.ended_metrics += metric.counts.ranks - metric.counts.running;
  if (label.kind == Named::gauge) {
    if (metric.counts.count > 0)
      status.gauges[label.text] = metric.value / real(metric.counts.count);
    return;
  }
  CounterStatus& counter = status.counters[label.text];
  counter.count = metric.counts.count;
  if (is_running(metric)) {
    if (metric.value > 0) counter.rate = metric.value;
  } else if (status.elapsed > 0) {
    counter.rate = real(counter.count) / status.elapsed;
  }
}

}  // namespace

BarStatus summarize(const BarRecord& bar, int ranks, Count closed) {
  const PassRecord& pass = bar.latest;
  BarStatus status;
  status.pass = bar.pass;
  status.state = state_of(bar, ranks, closed);
  status.work = work_of(pass);
  status.ranks = static_cast<int>(pass.counts.opened);
  status.finished = static_cast<int>(pass.counts.finished);
  status.count = count_of(pass);
  status.elapsed = *pass.peaks.elapsed;
  status.rate = rate_of(status, pass);
  add_total(status, pass);

  const bool overrun =
      pass.counts.overrunning > 0 || (status.total && status.count > *status.total);
  if (status.state == State::running && !overrun) {
    if (const auto eta = conclude(pass)) {
      status.eta = eta->expected;
      status.eta_low = eta->low;
      status.eta_high = eta->high;
    }
  }
  const EndedPassRecord& before = bar.before;
  // A rank that has yet to open that pass would change its count.
  if (before.counts.finished > 0 && before.counts.finished == before.counts.opened &&
      before.counts.opened >= pass.counts.opened &&
      (before.counts.opened == ranks || before.counts.opened == pass.counts.opened)) {
    status.previous = PassSummary{
        bar.pass - 1,
        count_of(status.work, before.counts.count, *before.peaks.least, *before.peaks.initial),
        *before.peaks.elapsed};
  }
  return status;
}

std::vector<BarStatus> summarize(const Sheet& merged, const Labels& labels, int ranks) {
  std::map<Key, Draft> drafts;
  for (const auto& [key, entry] : merged.of<BarRecord>()) {
    const auto name = labels.find(key);
    const auto unit = labels.find(entry.value.latest.peaks.unit);
    if (name == labels.end() || unit == labels.end()) continue;
    BarStatus status = summarize(entry.value, ranks, job_in(merged).counts.closed);
    status.name = name->second.text;
    status.unit = unit->second.text;
    drafts.emplace(key, Draft{&entry.value, std::move(status)});
  }
  for (const auto& [key, entry] : merged.of<MetricRecord>()) {
    const auto label = labels.find(key);
    if (label == labels.end()) continue;
    const auto draft = drafts.find(label->second.bar);
    if (draft == drafts.end() || draft->second.bar->pass != entry.value.pass) continue;
    add_metric(draft->second, label->second, entry.value);
  }

  const bool room_for_all = merged.of<MetricRecord>().size() < limits::metrics;
  std::vector<Draft*> in_order;
  for (auto& [key, draft] : drafts) {
    // Counters travel apart from their bar, which has not ended until their last counts are in.
    if (room_for_all && draft.ended_metrics < draft.bar->latest.counts.metrics) {
      draft.status.state = State::running;
    }
    in_order.push_back(&draft);
  }
  std::ranges::stable_sort(in_order, {}, [](auto* draft) { return *draft->bar->first_opened; });
  std::vector<BarStatus> bars;
  bars.reserve(in_order.size());
  for (Draft* draft : in_order) bars.push_back(std::move(draft->status));
  return bars;
}

State final_state(const JobRecord& job, const std::vector<BarStatus>& bars, int ranks) {
  if (job.counts.failed > 0 || std::ranges::count(bars, State::failed, &BarStatus::state) > 0) {
    return State::failed;
  }
  return job.counts.closed < ranks ? State::stale : State::done;
}

void lose_track(std::vector<BarStatus>& bars) {
  for (BarStatus& bar : bars) {
    if (bar.state != State::running) continue;
    bar.state = State::stale;
    bar.eta = bar.eta_low = bar.eta_high = bar.rate = std::nullopt;
    for (auto& [name, counter] : bar.counters) counter.rate.reset();
  }
}

}  // namespace rankbar::detail
