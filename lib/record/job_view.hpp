#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "record/freshness.hpp"
#include "record/snapshot.hpp"

namespace rankbar::detail {

/// How fresh a merged snapshot is, and which ranks are missing from it.
struct Coverage {
  double age = 0;
  /// Every rank's part is fresh, so what a rank is not doing counts as evidence.
  bool complete = true;
  std::vector<int> silent = {};
  double silent_for = 0;
  /// Ranks that are not heard, and need not be at fault, since neither are their hosts.
  std::vector<int> unreachable = {};
  /// Set if some ranks are not heard: the merge of the others, which then stands in for the job's.
  std::optional<JobRecord> heard = std::nullopt;
  /// A standstill of `heard` is a stall, though it is not known what the others do.
  bool stalls_unheard = false;
  /// The time between two rounds, while only a round can bring news of the job.
  std::optional<double> round_interval = std::nullopt;
  /// At the end: ranks that were never heard, in a job whose ranks need not all use rankbar.
  int absent = 0;
};

/// What one rank knows of the whole job.
struct JobView {
  Snapshot merged;
  Coverage coverage;
  /// The merge without this rank, where the rank adds its own part itself. An allreduce has none.
  std::optional<Snapshot> other_ranks = std::nullopt;
};

/// `others`, merged with one more rank's snapshot.
inline Snapshot with_rank(Snapshot others, const Snapshot& own) {
  for_each_part([&]<class Part>() {
    Table<Part>& table = others.of<Part>();
    for (const auto& [key, entry] : own.of<Part>()) {
      if (table.size() < most_keys<Part> || table.contains(key))
        merge(table[key].value, share_in<Part>(own, key));
    }
  });
  for (auto& [key, bar] : others.of<BarRecord>()) bar.value.closed = job_in(others).counts.closed;
  return others;
}

}  // namespace rankbar::detail
