#include <fmt/format.h>

#include <algorithm>

#include "alerts/finding.hpp"
#include "record/pass_totals.hpp"
#include "system/format.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

struct PhaseGroup {
  Key phase;
  const PhaseRecord* record;

  Count size() const { return record->counts.inside; }
  /// The application's collectives may be anywhere in these.
  bool unmarked() const { return phase == no_phase_key || phase == body_key; }
};

/// The phases that running ranks are in, the fullest first; none unless they account for all.
std::vector<PhaseGroup> phase_groups_of(const Evidence& evidence) {
  std::vector<PhaseGroup> groups;
  Count inside = 0;
  for (const auto& [key, entry] : evidence.merged.of<PhaseRecord>()) {
    if (entry.value.counts.inside == 0 || !evidence.labels.contains(key)) continue;
    groups.push_back({key, &entry.value});
    inside += groups.back().size();
  }
  if (inside != job_in(evidence.merged).counts.running) return {};
  std::ranges::stable_sort(groups, std::greater{}, &PhaseGroup::size);
  return groups;
}

std::string where(const PhaseGroup& group, const Evidence& evidence) {
  return group.phase == no_phase_key ? "outside any phase" : "in " + evidence.name_of(group.phase);
}

/// Whether ranks in `other` may well be waiting for those in `suspect`, and not the reverse.
bool waits_for(const PhaseGroup& other, const PhaseGroup& suspect, const Evidence& evidence) {
  if (evidence.is_waiting_phase(suspect.phase) || other.phase == fetch_key) return false;
  if (suspect.unmarked() && suspect.size() > other.size()) return false;
  if (evidence.is_waiting_phase(other.phase) || suspect.phase == fetch_key) return true;
  if (suspect.unmarked() || suspect.size() >= other.size()) return false;
  // In a step, the wait comes after the work.
  return other.unmarked() || *suspect.record->live.order < *other.record->live.order;
}

bool blame_phase(Finding& finding, const std::vector<PhaseGroup>& groups,
                 const Evidence& evidence) {
  // A rank with no running bar is in no group, and may be the one that all are waiting for.
  const JobRecord::Counts& job = job_in(evidence.merged).counts;
  if (groups.size() < 2 || job.running + job.closed < evidence.ranks) return false;
  for (const PhaseGroup& suspect : groups) {
    const auto waiting = [&](const PhaseGroup& other) {
      return &other == &suspect || waits_for(other, suspect, evidence);
    };
    if (!std::ranges::all_of(groups, waiting)) continue;
    finding.ranks = ranks_in(suspect.record->live.inside, suspect.size());
    finding.text += format_text(
        ": {} {} stuck {}, and the others wait",
        evidence.locations.name(finding.ranks, static_cast<std::size_t>(suspect.size())),
        suspect.size() == 1 ? "is" : "are", where(suspect, evidence));
    return true;
  }
  return false;
}

/// Several laggards prove nothing: the root of a reduction waits at the same step as the culprit.
bool blame_laggard(Finding& finding, const Evidence& evidence) {
  for (const auto& [key, entry] : evidence.merged.of<BarRecord>()) {
    const PassRecord& pass = entry.value.latest;
    if (work_of(pass) != Work::lockstep || pass.running() < evidence.ranks) continue;
    const Laggards& behind = pass.live.laggards;
    if (*pass.live.count == *pass.peaks.count || behind.first() != behind.last()) continue;
    if (pass.live.at_total.get() == *pass.live.count) continue;
    finding.ranks = {behind.first()};
    finding.text += format_text(": {} is stuck at step {} of {}, behind all others",
                                evidence.locations.name(finding.ranks, 1), *pass.live.count,
                                evidence.name_of(key));
    return true;
  }
  return false;
}

std::string cannot_tell(const std::vector<PhaseGroup>& groups, const Evidence& evidence) {
  std::string text = ", and rankbar cannot tell which rank holds it up";
  for (std::size_t i = 0; i < std::min<std::size_t>(groups.size(), 3); ++i) {
    text +=
        format_text("{}{} {}", i == 0 ? ": " : ", ", groups[i].size(), where(groups[i], evidence));
  }
  return text;
}

/// `, in "load"`, if the phases show where a rank is and it is one that the program has marked.
std::string phase_of_rank(int rank, const std::vector<PhaseGroup>& groups,
                          const Evidence& evidence) {
  const auto group = std::ranges::find_if(groups, [&](const PhaseGroup& one) {
    return std::ranges::count(ranks_in(one.record->live.inside, one.size()), rank) > 0;
  });
  return group == groups.end() || group->unmarked() ? "" : ", " + where(*group, evidence);
}

void add_verdict(Finding& finding, const Verdict& verdict, const Evidence& evidence) {
  finding.ranks = verdict.ranks;
  finding.text += ". " + verdict.text;
  if (verdict.ranks.size() == 1)
    finding.text += phase_of_rank(verdict.ranks[0], phase_groups_of(evidence), evidence);
  finding.text += (verdict.of_others.empty() ? "" : "; " + verdict.of_others) + ".";
}

/// While no bar runs.
std::optional<Finding> find_stalled_communication(const Evidence& evidence) {
  const WaitRecord& waits = job_in(evidence.merged).waits;
  if (!waits.is_stalled()) return std::nullopt;
  Finding finding{
      .kind = AlertKind::stalled,
      .ranks = {},
      .text = format_text(waits.counts.using_torch > 0
                              ? fmt::runtime("no collective has been issued for {}")
                              : fmt::runtime("no MPI communication has completed for {}"),
                          duration_text(*waits.live.quiet))};
  if (const auto verdict = verdict_of_waits(evidence)) {
    add_verdict(finding, *verdict, evidence);
  } else {
    finding.text += cannot_tell({}, evidence);
  }
  return finding;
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
  const auto verdict = at_standstill(job) ? verdict_of_waits(evidence) : std::nullopt;
  const bool names_a_rank = verdict && !verdict->ranks.empty();
  // A shard that stands still may itself be waiting, for a rank that has no work left to count.
  if (few && alone && !(names_a_rank && job.live.stalled.note() > 0))
    return own_stall(job, evidence);
  if (!at_standstill(job))
    return job.counts.running == 0 ? find_stalled_communication(evidence) : std::nullopt;

  Finding finding{.kind = AlertKind::stalled,
                  .ranks = {},
                  .text = "no progress for " + duration_text(*job.live.quiet)};
  if (evidence.ranks == 1) {
    finding.ranks = {0};
    finding.text += " on " + evidence.locations.name(finding.ranks, 1);
    return finding;
  }
  // What was measured outranks a guess from the phases. Ranks that all wait may still differ in
  // count.
  if (verdict) {
    if (names_a_rank || !blame_laggard(finding, evidence)) add_verdict(finding, *verdict, evidence);
    return finding;
  }
  const std::vector<PhaseGroup> groups = phase_groups_of(evidence);
  if (!blame_phase(finding, groups, evidence) && !blame_laggard(finding, evidence)) {
    finding.text += cannot_tell(groups, evidence);
  }
  return finding;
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

Finding unheard_stall(double seconds, std::string_view why) {
  return {.kind = AlertKind::stalled,
          .ranks = {},
          .text = format_text("no progress for {}; {}, so the one that is stuck cannot be named",
                              duration_text(seconds), why)};
}

}  // namespace rankbar::detail
