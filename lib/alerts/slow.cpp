
#include <algorithm>
#include <cmath>

#include "alerts/finding.hpp"
#include "eta/forecast.hpp"
#include "os/format.hpp"
#include "record/numbers.hpp"
#include "record/pass_totals.hpp"

namespace rankbar::detail {
namespace {

constexpr double hold = 1.5;
constexpr double linger = 5;

std::optional<Finding> slow_shard(Key key, const PassRecord& pass, const Evidence& evidence) {
  const auto& [last, slow] = std::tie(pass.forecast.peaks.last, pass.forecast.peaks.slow);
  if (work_of(pass) != Work::shard || !slow || slow.rank() != last.rank()) return std::nullopt;
  // Over a moment, the scheduler alone makes one rank slow; and near the end it no longer matters.
  if (*pass.peaks.elapsed < 3 || slow.value() < 3 || !job_eta(pass)) return std::nullopt;
  // The estimator has weighed the evidence already, so a young pass need not wait long.
  Finding finding{AlertKind::slow, key, {slow.rank()}, "", std::min(hold, *pass.peaks.elapsed / 15),
                  linger};
  finding.text =
      format_text("{} is {:.1f}x slower than the rest and sets the ETA of {}",
                  evidence.locations.name(finding.ranks, 1), slow.note(), evidence.name_of(key));
  return finding;
}

/// Shares of time compare as times only where all ranks take their steps together.
bool steps_together(const Evidence& evidence) {
  return std::ranges::any_of(evidence.merged.of<BarRecord>(), [](const auto& bar) {
    const PassRecord& pass = bar.second.value.latest;
    if (pass.running() < 2) return false;
    const Count least = *pass.live.count;
    return work_of(pass) == Work::lockstep ||
           (least >= 15 && *pass.peaks.count - least <= 2 + least / 50);
  });
}

/// Whether the rest lose at least half of `excess` somewhere that they could be waiting for a rank
/// in `phase`. A rank that is merely fast stands out too, but in the phase where it waits.
bool rest_waits(Key key, const PhaseRecord& phase, double excess, const Evidence& evidence) {
  const bool fetching = key == fetch_key;
  return std::ranges::any_of(evidence.merged.of<PhaseRecord>(), [&](const auto& entry) {
    const PhaseRecord& other = entry.second.value;
    if (entry.first == key || other.counts.ranks < 2) return false;
    const double rest = (other.share - *other.live.least) / real(other.counts.ranks - 1);
    if (rest - *other.live.least < excess / 2) return false;
    if (fetching || evidence.is_waiting_phase(entry.first)) return true;
    const bool unmarked = entry.first == no_phase_key || entry.first == body_key;
    // Of two ranks, each stands out from the other.
    return unmarked ? phase.counts.ranks > 2 : *other.live.order > *phase.live.order;
  });
}

std::optional<Finding> slow_phase(Key key, const PhaseRecord& phase, const Evidence& evidence) {
  const JobRecord& job = job_in(evidence.merged);
  // A phase that only some ranks have, such as saving a checkpoint, makes none of them slow.
  if (phase.counts.ranks < 2 || phase.counts.ranks < job.counts.sampled) return std::nullopt;
  if (key == no_phase_key || key == body_key || !evidence.labels.contains(key) ||
      evidence.is_waiting_phase(key)) {
    return std::nullopt;
  }
  const double ranks = real(phase.counts.ranks);
  const double most = phase.live.most.value();
  const double rest = std::max(0.0, phase.share - most) / (ranks - 1);
  const double excess = most - rest;
  const double middle = (most + rest) / 2;
  const double sampling_error = std::sqrt(middle * (1 - middle) / *job.live.samples);
  const bool matters = excess >= 0.1 && most >= 1.75 * rest;
  // How far the luckiest rank is below the rest shows how far chance alone carries one.
  const bool beyond_chance = excess >= (2.5 + std::sqrt(2 * std::log(ranks))) * sampling_error &&
                             excess >= 2.5 * (rest - *phase.live.least);
  if (!matters || !beyond_chance || !rest_waits(key, phase, excess, evidence)) return std::nullopt;

  Finding finding{AlertKind::slow, key, {phase.live.most.rank()}, "", hold, linger};
  finding.text = format_text(
      "{} holds the others up: it spends {:.0f}% of its time in {}, they {:.0f}%",
      evidence.locations.name(finding.ranks, 1), 100 * most, evidence.name_of(key), 100 * rest);
  return finding;
}

/// Whether the ranks are seen to wait for each other, so that no guess from phases is needed.
bool waits_are_measured(const Evidence& evidence) {
  const WaitRecord& waits = job_in(evidence.merged).waits;
  return evidence.ranks > 1 && waits.counts.ranks == evidence.ranks &&
         waits.reals.share >= 0.05 * evidence.ranks;
}

/// `; it spends 73% of its time in "load", they 15%`, if a phase explains much of a rank's
/// `excess`.
std::string phase_of_slow_rank(int rank, double excess, const Evidence& evidence) {
  std::string text;
  double most_explained = excess / 2;
  for (const auto& [key, entry] : evidence.merged.of<PhaseRecord>()) {
    const PhaseRecord& phase = entry.value;
    if (phase.counts.ranks < 2 || phase.live.most.rank() != rank || key == no_phase_key ||
        key == body_key || !evidence.labels.contains(key)) {
      continue;
    }
    const double own = phase.live.most.value();
    const double rest = std::max(0.0, phase.share - own) / real(phase.counts.ranks - 1);
    if (own - rest <= most_explained) continue;
    most_explained = own - rest;
    text = format_text("; it spends {:.0f}% of its time in {}, they {:.0f}%", 100 * own,
                       evidence.name_of(key), 100 * rest);
  }
  return text;
}

/// The rank that waits least is the one that the others wait for.
std::optional<Finding> slow_by_waits(const Evidence& evidence) {
  const WaitRecord& waits = job_in(evidence.merged).waits;
  const double others = evidence.ranks - 1;
  const double own = waits.live.least_share.value();
  const double rest = (waits.reals.share - own) / others;
  const double spread =
      std::sqrt(std::max(0.0, (waits.reals.share_squares - own * own) / others - rest * rest));
  // A rank that only hands out work always waits. It widens the spread, or with two ranks is the
  // rest. But ranks that take their steps together have no such master.
  const bool does_it_all = rest >= 0.9 && has_lockstep_bar(evidence.merged);
  const bool stands_apart = rest - own >= 1.5 * spread && (others > 1 || rest < 0.9 || does_it_all);
  if (!stands_apart || !works_longer(own, rest, *waits.live.samples, evidence.ranks))
    return std::nullopt;
  const int rank = waits.live.least_share.rank();
  Finding finding{AlertKind::slow, 0, {rank}, "", hold, linger};
  finding.text = evidence.locations.name(finding.ranks, 1) +
                 (does_it_all && own < 0.3 ? " does all the work: " : " holds the others up: ");
  // Part of what counts as waiting for torch may be a rank's own work on its GPU.
  finding.text += waits.counts.using_torch > 0
                      ? format_text("they wait for it {:.0f}% of the time", 100 * (rest - own))
                      : format_text("they wait in MPI {:.0f}% of the time, and it {:.0f}%",
                                    100 * rest, 100 * own);
  finding.text += phase_of_slow_rank(rank, rest - own, evidence);
  return finding;
}

}  // namespace

bool works_longer(double own, double rest, double samples, double ranks) {
  constexpr double least_wait_samples = 150;
  if (samples < least_wait_samples || rest - own < 0.15 || 1 - own < 1.3 * (1 - rest)) return false;
  const double middle = (own + rest) / 2;
  const double sampling_error = std::sqrt(middle * (1 - middle) / samples * ranks / (ranks - 1));
  return rest - own >= (3 + std::sqrt(2 * std::log(ranks))) * sampling_error;
}

std::vector<Finding> find_slow_ranks(const Evidence& evidence) {
  std::vector<Finding> findings;
  for (const auto& [key, entry] : evidence.merged.of<BarRecord>()) {
    if (!evidence.labels.contains(key)) continue;
    if (auto found = slow_shard(key, entry.value.latest, evidence)) findings.push_back(*found);
  }
  if (waits_are_measured(evidence)) {
    auto found = slow_by_waits(evidence);
    if (found && std::ranges::count(findings, found->ranks, &Finding::ranks) == 0)
      findings.push_back(std::move(*found));
  } else if (steps_together(evidence)) {
    for (const auto& [key, entry] : evidence.merged.of<PhaseRecord>()) {
      if (auto found = slow_phase(key, entry.value, evidence)) findings.push_back(*found);
    }
  }
  for (Finding& finding : findings) {
    const std::string hardware = hardware_of_straggler(evidence.merged, finding.ranks.front());
    if (!hardware.empty()) finding.text += " (" + hardware + ")";
  }
  return findings;
}

}  // namespace rankbar::detail
