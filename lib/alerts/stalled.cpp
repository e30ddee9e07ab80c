#include <fmt/format.h>

#include <algorithm>

#include "alerts/finding.hpp"
#include "os/format.hpp"
#include "record/pass_totals.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

Finding standstill(const std::string& text) {
  return {.kind = AlertKind::stalled,
          .ranks = {},
          .text = text + std::string(cannot_tell_which_rank),
          .standstill = text};
}

/// While no bar runs.
std::optional<Finding> find_stalled_communication(const WaitRecord& waits) {
  if (!waits.is_stalled()) return std::nullopt;
  return standstill(format_text(waits.counts.using_torch > 0
                                    ? fmt::runtime("no collective has been issued for {}")
                                    : fmt::runtime("no MPI communication has completed for {}"),
                                duration_text(*waits.live.quiet)));
}

/// Whether some ranks have no part in any running bar, so that their counts say nothing of them.
bool has_ranks_without_a_bar(const Evidence& evidence) {
  return std::ranges::none_of(evidence.merged.of<BarRecord>(), [&](const auto& entry) {
    const BarRecord& bar = entry.second.value;
    return is_running(bar) && bar.latest.counts.opened == evidence.ranks;
  });
}

Finding own_stall(const JobRecord& job, const Evidence& evidence) {
  Finding finding{.kind = AlertKind::stalled, .ranks = {job.live.stalled.rank()}, .text = ""};
  finding.text = format_text(
      "{} {} made no progress for {}",
      evidence.locations.name(finding.ranks, static_cast<std::size_t>(job.counts.stalled)),
      job.counts.stalled == 1 ? "has" : "have", duration_text(job.live.stalled.value()));
  return finding;
}

}  // namespace

std::optional<Finding> find_stall(const Evidence& evidence) {
  const JobRecord& job = job_in(evidence.merged);
  if (is_only_quiet(job)) return std::nullopt;
  // When most ranks stand still they are more likely waiting for the rest.
  // Only silence could show that one wrapped program stands still, and that proves nothing.
  const bool few = (job.program.counts.ranks == 0 || at_standstill(job)) &&
                   job.counts.stalled > 0 && job.counts.stalled <= std::max(1, evidence.ranks / 2);
  // Ranks that are tied together reach their timeouts one by one, but none of them is advancing.
  const bool alone =
      job.counts.stalled == job.counts.busy || *job.live.quiet < job.live.stalled.value() / 2;
  const std::string no_progress = "no progress for " + duration_text(*job.live.quiet);
  // A shard that stands still may itself be waiting, for a rank that has no work left to count.
  const bool waits = at_standstill(job) && evidence.ranks > 1 &&
                     (job.live.stalled.note() > 0 ||
                      (job.waits.counts.using_torch > 0 && has_ranks_without_a_bar(evidence)));
  if (few && alone && !waits) {
    Finding finding = own_stall(job, evidence);
    if (at_standstill(job) && evidence.ranks > 1) finding.standstill = no_progress;
    return finding;
  }
  if (!at_standstill(job))
    return job.counts.running == 0 ? find_stalled_communication(job.waits) : std::nullopt;
  if (evidence.ranks > 1) return standstill(no_progress);
  return Finding{.kind = AlertKind::stalled,
                 .ranks = {0},
                 .text = no_progress + " on " + evidence.locations.name(std::array{0}, 1)};
}

std::vector<Finding> find_stuck_sources(const Evidence& evidence) {
  constexpr double default_timeout = 30;
  std::vector<Finding> findings;
  for (const auto& [key, entry] : evidence.merged.of<BarRecord>()) {
    const PassRecord& pass = entry.value.latest;
    const RankedMost& stuck = pass.live.source_stuck;
    if (!stuck || stuck.value() < evidence.stall_after.value_or(default_timeout)) continue;
    // In lockstep all ranks have the same time step, so none of them is at fault.
    Finding finding{.kind = AlertKind::stalled, .subject = key, .ranks = {}, .text = ""};
    std::string where;
    if (work_of(pass) != Work::lockstep && pass.running() == 1 && evidence.ranks > 1) {
      finding.ranks = {stuck.rank()};
      where = " on " + evidence.locations.name(finding.ranks, 1);
    }
    finding.text = format_text(
        "{} counts on, but its source no longer advances{}: it has all but stood still for {}",
        evidence.name_of(key), where, duration_text(stuck.value()));
    findings.push_back(std::move(finding));
  }
  return findings;
}

Finding unheard_stall(double seconds) {
  return {.kind = AlertKind::stalled,
          .ranks = {},
          .text = format_text("no progress for {}; not all ranks can be heard, so the one that is "
                              "stuck cannot be named",
                              duration_text(seconds))};
}

}  // namespace rankbar::detail
