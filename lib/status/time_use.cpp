#include "status/time_use.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "record/numbers.hpp"
#include "record/pass_totals.hpp"
#include "status/validity.hpp"

namespace rankbar::detail {
namespace {

/// The `most` entries with the largest values, the largest first.
template <class Name>
auto largest_of(const std::map<Name, double>& values, std::size_t most) {
  std::vector<std::pair<Name, double>> largest(std::min(most, values.size()));
  std::ranges::partial_sort_copy(values, largest, std::greater{},
                                 &std::pair<const Name, double>::second,
                                 &std::pair<Name, double>::second);
  return largest;
}

/// Seconds of all ranks, as sampled in their calls or else in the phases that are named for
/// waiting.
std::optional<double> seconds_waited(const Evidence& evidence) {
  const UsageRecord::Reals& calls = job_in(evidence.merged).usage.reals;
  if (calls.measured > 0) return calls.waited;
  std::optional<double> seconds;
  for (const auto& [key, phase] : evidence.merged.of<PhaseRecord>()) {
    if (evidence.labels.contains(key) && evidence.is_waiting_phase(key))
      seconds = seconds.value_or(0) + phase.value.seconds;
  }
  return seconds;
}

/// The part of the measured waiting that is lost. With queued collectives a rank also seems to wait
/// for its own GPU, which the rank that waits least is taken to do all of the time.
double lost_part(const WaitRecord& waits) {
  if (waits.counts.queueing == 0) return 1;
  if (waits.reals.share <= 0) return 0;
  return std::max(
      0.0, 1 - waits.live.least_share.value() * real(waits.counts.ranks) / waits.reals.share);
}

/// The rank that the others are waiting for now, and the part of all waiting that is its doing.
std::optional<std::pair<int, double>> awaited_rank(const Status& status, const Evidence& evidence) {
  const WaitRecord& waits = job_in(evidence.merged).waits;
  if (waits.counts.ranks > 1) {
    if (waits.counts.waiting == waits.counts.ranks - 1 && *waits.live.quiet > 1)
      return std::pair(static_cast<int>(*waits.live.outside.first), 1.0);
    const double ranks = real(waits.counts.ranks);
    const double own = waits.live.least_share.value();
    const double rest = (waits.reals.share - own) / (ranks - 1);
    if (!works_longer(own, rest, *waits.live.samples, ranks)) return std::nullopt;
    return std::pair(waits.live.least_share.rank(), (rest - own) * (ranks - 1) / waits.reals.share);
  }
  for (const Alert& alert : status.alerts) {
    if (alert.ranks.size() == 1 &&
        (alert.kind == name_of(AlertKind::slow) || &alert == stall_of(status)))
      return std::pair(alert.ranks[0], 1.0);
  }
  return std::nullopt;
}

}  // namespace

void TimeUseMeter::Account::add(double more, std::optional<int> rank) {
  seconds += more;
  if (rank && more > 0) behind[*rank] += more;
}

void TimeUseMeter::add_bars(double passed, const Evidence& evidence, const Coverage& coverage) {
  // A rank that has gone on to another bar has lost nothing.
  Count unoccupied = coverage.complete ? evidence.ranks - job_in(evidence.merged).counts.busy : 0;
  for (const auto& [key, entry] : evidence.merged.of<BarRecord>()) {
    const BarRecord& bar = entry.value;
    const PassRecord& pass = bar.latest;
    BarTime& time = bars_[key];
    if (bar.pass != time.pass || pass.running() == 0)
      finished_early_.add(std::exchange(time.finished_early, 0), time.last_rank);
    if (bar.pass == time.pass + 1) {
      time.earlier_passes += std::max(time.elapsed, *bar.before.peaks.elapsed);
    } else if (bar.pass > time.pass) {  // whole passes lie between the two views
      time.earlier_passes += time.elapsed + std::max(0.0, passed - *pass.peaks.elapsed);
    }
    time.pass = bar.pass;
    time.elapsed = *pass.peaks.elapsed;
    if (work_of(pass) == Work::lockstep || pass.running() == 0) continue;
    const Count early = std::clamp<Count>(unoccupied, 0, pass.counts.finished);
    unoccupied -= early;
    time.finished_early += real(early) * passed;
    time.last_rank = pass.running() == 1        ? std::optional(pass.live.laggards.first())
                     : pass.forecast.peaks.last ? std::optional(pass.forecast.peaks.last.rank())
                                                : std::nullopt;
  }
}

void TimeUseMeter::add_waiting(const Status& status, const Evidence& evidence,
                               const Coverage& coverage) {
  const auto seconds = seconds_waited(evidence);
  if (!seconds) return;
  if (!waiting_) waiting_ = Account{};
  const WaitRecord& waits = job_in(evidence.merged).waits;
  // The last updates of ranks that have closed no longer say how they waited.
  if (waits.counts.ranks > 0) lost_part_ = lost_part(waits);
  const double more = std::max(0.0, *seconds - waited_) * lost_part_;
  waited_ = std::max(waited_, *seconds);
  const auto awaited = coverage.complete ? awaited_rank(status, evidence) : std::nullopt;
  const double caused = awaited ? more * awaited->second : 0;
  if (awaited) waiting_->add(caused, awaited->first);
  waiting_->add(more - caused, std::nullopt);
}

/// A stall counts from the last progress, which is long before its alert.
void TimeUseMeter::add_stall(const Status& status, const JobRecord& job) {
  const Alert* stall = stall_of(status);
  // Ranks that have closed since it began are no longer in the record, but show in the bars.
  double seconds = standstill_in(job);
  for (const BarStatus& bar : status.bars) seconds = std::min(seconds, bar.quiet.value_or(seconds));
  if (seconds == 0) present_stall_ = 0;
  if (stall == nullptr || seconds <= present_stall_) return;
  stalled_.add((seconds - std::exchange(present_stall_, seconds)) * status.ranks,
               stall->ranks.size() == 1 ? std::optional(stall->ranks[0]) : std::nullopt);
}

std::vector<std::optional<double>> TimeUseMeter::relative_slowness(const UsageRecord& usage,
                                                                   int ranks) {
  std::vector<float> known;
  std::ranges::copy_if(usage.slowness, std::back_inserter(known), [](float of) { return of > 0; });
  if (known.empty()) median_slowness_ = 0;
  if (known.empty() || ranks < 2) return {};
  std::vector<std::optional<double>> ratios(
      static_cast<std::size_t>(UsageRecord::bands_for(ranks)));
  // The ranks that are left at the end are the slow ones, and no measure for themselves.
  std::ranges::sort(known);
  if (median_slowness_ == 0 || 2 * known.size() > ratios.size())
    median_slowness_ = known[(known.size() - 1) / 2];
  for (std::size_t band = 0; band < ratios.size(); ++band) {
    if (usage.slowness[band] > 0)
      ratios[band] = std::round(100 * usage.slowness[band] / median_slowness_) / 100;
  }
  return ratios;
}

Loss TimeUseMeter::loss_of(const Account& account, const RankLocations& locations) const {
  constexpr std::size_t most = 4;
  const double cores = real(cores_per_rank_);
  Loss loss{cores * account.seconds, {}, {}};
  for (const auto& [rank, seconds] : largest_of(account.behind, most))
    loss.ranks.push_back({rank, locations.host_of(rank), cores * seconds});
  std::map<std::string, double> hosts;
  for (const auto& [rank, seconds] : account.behind)
    hosts[locations.host_of(rank)] += cores * seconds;
  hosts.erase("");
  std::ranges::move(largest_of(hosts, most), std::inserter(loss.hosts, loss.hosts.end()));
  return loss;
}

TimeUse TimeUseMeter::update(const Status& status, const Evidence& evidence,
                             const Coverage& coverage, const Captions& captions, double suspended) {
  constexpr std::size_t most_names = 32;
  const JobRecord& job = job_in(evidence.merged);
  add_bars(status.elapsed - std::exchange(now_, status.elapsed), evidence, coverage);
  add_waiting(status, evidence, coverage);
  add_stall(status, coverage.heard ? *coverage.heard : job);

  TimeUse use;
  use.cores = cores_per_rank_ * status.ranks;
  Account finished_early = finished_early_;
  std::map<std::string, double> seconds;
  for (const auto& [key, time] : bars_) {
    finished_early.add(time.finished_early, time.last_rank);
    const auto label = evidence.labels.find(key);
    const auto caption = captions.find(key);
    if (label != evidence.labels.end() && (caption == captions.end() || !caption->second.hidden))
      seconds[label->second.text] = time.earlier_passes + time.elapsed;
  }
  std::ranges::move(largest_of(seconds, most_names), std::inserter(use.bars, use.bars.end()));
  seconds.clear();
  for (const auto& [key, phase] : evidence.merged.of<PhaseRecord>()) {
    const auto label = evidence.labels.find(key);
    if (key != no_phase_key && label != evidence.labels.end() && phase.value.seconds > 1e-6)
      seconds[label->second.text] = phase.value.seconds / status.ranks;
  }
  std::ranges::move(largest_of(seconds, most_names), std::inserter(use.phases, use.phases.end()));
  if (waiting_) use.losses[loss_waiting] = loss_of(*waiting_, evidence.locations);
  use.losses[loss_finished_early] = loss_of(finished_early, evidence.locations);
  use.losses[loss_stalled] = loss_of(stalled_, evidence.locations);
  if (coverage.complete) use.slowness = relative_slowness(job.usage, status.ranks);
  if (coverage.complete && job.waits.counts.ranks == status.ranks && *job.waits.live.samples > 0)
    use.waiting_share = lost_part_ * job.waits.reals.share / status.ranks;
  for (const Alert& alert : status.alerts) {
    if (alert.kind == name_of(AlertKind::slow)) use.slowest_rank = alert.ranks.at(0);
  }
  use.course = course_.update(status, evidence, use.bars, suspended);
  return use;
}

}  // namespace rankbar::detail
