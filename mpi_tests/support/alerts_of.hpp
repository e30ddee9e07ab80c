#pragma once

#include <gtest/gtest.h>

#include "alerts/alert_tracker.hpp"
#include "alerts/verdict.hpp"
#include "support/virtual_job.hpp"

namespace rankbar::detail {

/// Runs the job and returns every alert that it raised, as "kind [ranks] text".
inline std::vector<std::string> alerts_of(VirtualJob& job, double seconds, double tick = 0.2) {
  RankLocations locations;
  for (int rank = 0; rank < job.ranks(); ++rank)
    locations.set(rank, "n" + std::to_string(rank), 100 + rank);
  AlertTracker watch;
  std::vector<std::string> raised;
  job.run_until(seconds, tick, [&] {
    const Evidence evidence{job.merged(), job.labels(), locations, job.ranks()};
    std::vector<Finding> findings = find_all(evidence, {});
    for (Finding& finding : findings) {
      if (!finding.standstill.empty()) apply_verdict(verdict_of(job.rows(), locations), finding);
    }
    for (const Alert& alert : watch.update(job.time(), findings, locations)) {
      if (alert.id <= std::ssize(raised)) continue;
      raised.push_back(alert.kind + " " + testing::PrintToString(alert.ranks) + " " + alert.text);
    }
  });
  return raised;
}

inline void mark_phases(VirtualJob& job, RankSample& sample, const std::vector<std::string>& names,
                        std::size_t present) {
  for (const std::string& name : names) sample.phases.push_back(job.name(NameKind::phase, name));
  sample.phase = present;
}

inline BarSample steps(Count count, std::optional<Count> total = 100000) {
  return VirtualJob::bar({.work = Work::lockstep, .total = total, .added = count});
}

}  // namespace rankbar::detail
