#include "status/summary.hpp"

#include <algorithm>
#include <map>

#include "eta/forecast.hpp"
#include "record/hardware.hpp"
#include "record/numbers.hpp"
#include "record/pass_totals.hpp"
#include "status/validity.hpp"

namespace rankbar::detail {
namespace {

State state_of(const BarRecord& bar, int ranks, Count closed) {
  const PassRecord::Counts& counts = bar.latest.counts;
  if (is_running(bar)) return State::running;
  if (counts.failed > 0) return State::failed;
  const bool all_past_it = counts.finished - counts.closed + bar.closed >= ranks ||
                           closed >= ranks || (bar.latest.peaks.is_in_step && counts.opened == 1);
  return all_past_it ? State::done : State::idle;
}

/// Whether the fraction comes from the count and the total alone.
bool goes_by_count(const PassRecord& pass) {
  if (pass.counts.fractional > 0) return false;
  if (!pass.peaks.source) return true;
  return work_of(pass) == Work::shard ? pass.counts.with_total == pass.counts.opened
                                      : pass.counts.with_total > 0;
}

/// How far the ranks' own words say that they are, and the length that this is a part of.
std::pair<double, double> covered_share(const PassRecord& pass) {
  if (work_of(pass) != Work::queue) {
    const double extent = pass.reals.extent;
    return {
        extent > 0 && std::isfinite(extent) ? pass.reals.reached / extent : (extent > 0 ? 0 : 1),
        extent};
  }
  const double source = *pass.peaks.source;
  const double covered =
      pass.reals.covered + (pass.counts.fractional > 0 ? real(*pass.peaks.initial) : 0);
  return {covered >= source * (1 - 1e-9) ? 1 : covered / source, source};
}

void add_total(BarStatus& status, const PassRecord& pass) {
  // A shard that has ended short of its source is not as long as its count.
  const bool ended_short = pass.running() == 0 && !goes_by_count(pass) &&
                           pass.counts.fractional == 0 && covered_share(pass).first < 1;
  if (ended_short) return;
  status.total = given_total_of(pass);
  if (status.total == max_count) status.total.reset();  // the sum has saturated
  if (status.total || pass.live.source_stuck) return;
  if (pass.running() == 0) {
    if (pass.counts.failed == 0 && pass.counts.stopped == 0) status.total = status.count;
  } else if (const auto length = estimate_length(pass)) {
    status.total = std::max(status.count, to_count(*length));
    status.estimated = true;
  }
}

std::optional<double> fraction_in(const BarStatus& status, const PassRecord& pass) {
  const std::optional<double> by_count = fraction_by_count(status);
  if (goes_by_count(pass)) return by_count;
  const auto [covered, extent] = covered_share(pass);
  if (pass.running() == 0 || pass.counts.fractional > 0) return covered;
  // The source was not the length after all.
  if (covered == 1 && (pass.reals.covered > 1.01 * extent || extent == 0)) return by_count;
  if (!by_count) return covered;
  // The source is only what was left at the resume.
  if (pass.counts.initial > 0 && pass.reals.skipped_source == 0) return by_count;
  if (pass.forecast.reals.ranks_with_cost() == 0 || pass.forecast.reals.mostly_by_source())
    return covered;
  // The items say how far the ranks are into the pieces that they have yet to cover.
  const double in_flight = pass.forecast.own.piece * real(pass.running()) / extent;
  return std::clamp(*by_count, covered, covered + in_flight);
}

std::optional<RankProgress> per_rank_of(const BarStatus& status, const PassRecord& pass) {
  const Count total = *pass.peaks.total;
  if (status.work != Work::shard || status.ranks < 2 || pass.counts.fractional > 0 ||
      pass.counts.with_total < status.ranks || *pass.peaks.least_total != total) {
    return std::nullopt;
  }
  // The ranks' counts may have been taken a second apart.
  const double spread =
      pass.running() == 0 ? 0 : 1 + real(total) / 50 + status.rate.value_or(0) / status.ranks;
  const Count least = least_count_of(pass);
  if (real(*pass.peaks.count - least) > spread) return std::nullopt;
  return RankProgress{least, total};
}

std::optional<double> rate_of(const BarStatus& status, const PassRecord& pass) {
  if (pass.running() > 0) {
    if (pass.reals.rate <= 0) return std::nullopt;
    return pass.reals.rate / (status.work == Work::lockstep ? real(pass.running()) : 1);
  }
  if (status.elapsed <= 0) return std::nullopt;
  const Count initial = status.work == Work::shard ? pass.counts.initial : *pass.peaks.initial;
  const double skipped =
      pass.reals.skipped_items / (status.work == Work::lockstep ? real(pass.counts.opened) : 1);
  return std::max(0.0, real(status.count - initial) - skipped) / status.elapsed;
}

/// A bar's status while its counters and gauges are being collected.
struct Draft {
  const BarRecord* bar;
  BarStatus status;
  Count ended_metrics = 0;
};

/// A bar cannot end before the bars inside it do.
void wait_for_inner_bars(Draft& outer, const std::map<Key, Draft>& drafts) {
  constexpr int deepest = 16;  // ranks that nest two bars in opposite orders make a cycle
  BarStatus& status = outer.status;
  const Draft* draft = &outer;
  for (int depth = 0; depth < deepest && status.eta; ++depth) {
    const auto inner = drafts.find(draft->bar->latest.live.inner);
    if (inner == drafts.end()) return;
    draft = &inner->second;
    status.eta = std::max(status.eta, draft->status.eta);
    status.eta_low = std::max(status.eta_low, draft->status.eta_low);
    status.eta_high = std::max(status.eta_high, draft->status.eta_high);
  }
}

void add_metric(Draft& draft, const Label& label, const MetricRecord& metric) {
  BarStatus& status = draft.status;
  draft.ended_metrics += metric.counts.ranks - metric.counts.running;
  if (label.kind == NameKind::gauge) {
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
  status.printed = static_cast<bool>(pass.peaks.is_printed);
  add_total(status, pass);
  status.fraction = fraction_in(status, pass);
  if (status.state == State::done && pass.counts.stopped > 0 && status.fraction.value_or(0) < 1)
    status.state = State::stopped;
  status.quiet = pass.live.quiet.get();
  status.per_rank = per_rank_of(status, pass);

  const bool overrun =
      pass.counts.overrunning > 0 || (status.total && status.count > *status.total);
  if (status.state == State::running && !overrun && !pass.live.source_stuck) {
    // Without a length, no time left means that no rank knows it.
    if (const auto eta = job_eta(pass); eta && (eta->high > 0 || status.fraction)) {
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

std::vector<BarStatus> summarize(const Snapshot& merged, const Labels& labels, int ranks) {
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
    wait_for_inner_bars(draft, drafts);
    in_order.push_back(&draft);
  }
  std::ranges::stable_sort(in_order, {}, [](auto* draft) { return *draft->bar->first_opened; });
  std::vector<BarStatus> bars;
  bars.reserve(in_order.size());
  for (Draft* draft : in_order) bars.push_back(std::move(draft->status));
  return bars;
}

std::map<std::string, Reading> summarize_hardware(const Snapshot& merged) {
  std::map<std::string, Reading> readings;
  for (std::size_t i = 0; i < sensor_names.size(); ++i) {
    const auto& record = value_in<HardwareRecord>(merged, key_of(static_cast<Sensor>(i)));
    if (record.ranks == 0) continue;
    const auto& [least, most] = record.live;
    // The extremes have fewer digits than the sum.
    const double mean =
        std::max(least.value(), std::min(record.sum / real(record.ranks), most.value()));
    readings[std::string(sensor_names[i])] = {least.value(), mean,
                                              most.value(),  least.rank(),
                                              most.rank(),   static_cast<int>(record.ranks)};
  }
  return readings;
}

State final_state(const JobRecord& job, const std::vector<BarStatus>& bars, int ranks) {
  if (job.counts.failed > 0 || std::ranges::count(bars, State::failed, &BarStatus::state) > 0) {
    return State::failed;
  }
  if (job.counts.closed < ranks) return State::stale;
  return std::ranges::count(bars, State::stopped, &BarStatus::state) > 0 ? State::stopped
                                                                         : State::done;
}

}  // namespace rankbar::detail
