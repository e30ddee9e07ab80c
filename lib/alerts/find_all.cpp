#include <algorithm>
#include <iterator>

#include "alerts/finding.hpp"
#include "record/pass_totals.hpp"

namespace rankbar::detail {

std::vector<Finding> find_all(const Evidence& evidence, const Coverage& coverage) {
  constexpr std::size_t most_miscounts = 16;
  std::vector<Finding> findings;
  for (const auto& [key, entry] : evidence.merged.of<BarRecord>()) {
    if (findings.size() >= most_miscounts || !evidence.labels.contains(key)) continue;
    if (auto found = find_overrun(key, entry.value.latest, evidence)) findings.push_back(*found);
    if (auto found = find_ran_out(key, entry.value, evidence)) findings.push_back(*found);
  }
  std::ranges::move(find_stuck_sources(evidence), std::back_inserter(findings));
  if (auto failed = find_failed_programs(evidence)) findings.push_back(std::move(*failed));
  if (auto loss = find_bad_loss(evidence)) findings.push_back(std::move(*loss));
  if (auto error = find_first_error(evidence)) findings.push_back(std::move(*error));
  if (!coverage.silent.empty()) {
    findings.push_back(silence_of(coverage.silent, coverage.silent_for, evidence));
  } else if (auto stopped = find_stopped_programs(evidence)) {
    findings.push_back(std::move(*stopped));
    return findings;
  } else if (coverage.heard && coverage.stalls_unheard && at_standstill(*coverage.heard) &&
             !is_only_quiet(*coverage.heard)) {
    findings.push_back(unheard_stall(*coverage.heard->live.quiet));
    return findings;
  }
  // The rules from here on need a fresh view of every rank.
  if (!coverage.complete) return findings;
  // A program that has only just been stopped would seem to be wherever the signal caught it.
  if (job_in(evidence.merged).program.counts.stopped > 0) return findings;
  if (auto quiet = find_quiet_program(evidence)) findings.push_back(std::move(*quiet));
  if (auto stall = find_stall(evidence)) {
    const bool explained = std::ranges::any_of(findings, [&](const Finding& finding) {
      return finding.kind == AlertKind::ran_out &&
             is_running(value_in<BarRecord>(evidence.merged, finding.subject));
    });
    if (!explained) findings.push_back(std::move(*stall));
    return findings;
  }
  std::ranges::move(find_slow_ranks(evidence), std::back_inserter(findings));
  return findings;
}

}  // namespace rankbar::detail
