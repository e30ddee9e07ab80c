#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "alerts/finding.hpp"
#include "eta/forecast.hpp"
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
      fmt::format("{} is {:.1f}x slower than the rest and sets the ETA of {}",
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
  finding.text = fmt::format(
      "{} holds the others up: it spends {:.0f}% of its time in {}, they {:.0f}%",
      evidence.locations.name(finding.ranks, 1), 100 * most, evidence.name_of(key), 100 * rest);
  return finding;
}

}  // namespace

std::vector<Finding> find_slow_ranks(const Evidence& evidence) {
  std::vector<Finding> findings;
  for (const auto& [key, entry] : evidence.merged.of<BarRecord>()) {
    if (!evidence.labels.contains(key)) continue;
    if (auto found = slow_shard(key, entry.value.latest, evidence)) findings.push_back(*found);
  }
  if (steps_together(evidence)) {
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
