#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <tuple>
#include <type_traits>

#include "record/parts.hpp"

namespace rankbar::detail {

/// Holds one `Of<Part>` for each kind of part, so that code is written once for all.
template <template <class> class Of>
class PerPart {
 public:
  template <class Part>
  Of<Part>& of() {
    return std::get<Of<Part>>(parts_);
  }
  template <class Part>
  const Of<Part>& of() const {
    return std::get<Of<Part>>(parts_);
  }

 private:
  std::tuple<Of<JobRecord>, Of<BarRecord>, Of<MetricRecord>, Of<PhaseRecord>, Of<HardwareRecord>>
      parts_;
};

/// Calls `visit.template operator()<Part>()` for each kind of part.
template <class Visit>
void for_each_part(Visit&& visit) {
  visit.template operator()<JobRecord>();
  visit.template operator()<BarRecord>();
  visit.template operator()<MetricRecord>();
  visit.template operator()<PhaseRecord>();
  visit.template operator()<HardwareRecord>();
}

template <class Part>
struct Entry {
  Part value{};
  /// In a rank's own snapshot it rises with every change. In a merged snapshot it is the round that
  /// brought the value, counted from 1.
  std::uint64_t stamp = 0;
  double time = 0;  // when the value was true, in seconds since this rank joined
};

template <class Part>
using Table = std::map<Key, Entry<Part>>;

/// The whole state of one rank, or of the job. A Record carries a fixed-size subset of it.
using Snapshot = PerPart<Table>;

/// The key of a snapshot's only JobRecord.
inline constexpr Key job_key = 1;

template <class Part>
const Part& value_in(const Snapshot& snapshot, Key key) {
  static constexpr Part nothing{};
  const auto found = snapshot.of<Part>().find(key);
  return found == snapshot.of<Part>().end() ? nothing : found->second.value;
}

inline const JobRecord& job_in(const Snapshot& snapshot) {
  return value_in<JobRecord>(snapshot, job_key);
}

/// The time of the least recently updated running bar, or `latest` if that is earlier.
inline double oldest_update_time(const Snapshot& merged, double latest) {
  for (const auto& [key, bar] : merged.of<BarRecord>()) {
    if (is_running(bar.value) && bar.time < latest) latest = bar.time;
  }
  return latest;
}

/// What the rank with snapshot `own` contributes for a key. A closed rank counts as closed in every
/// bar, even one that it never opened.
template <class Part>
Part share_in(const Snapshot& own, Key key) {
  Part share = value_in<Part>(own, key);
  if constexpr (std::is_same_v<Part, BarRecord>) {
    share.closed = job_in(own).counts.closed;
    share.latest.counts.closed = share.closed * share.latest.counts.opened;
  }
  return share;
}

/// The keys of the names needed to display an entry; zero for none.
template <class Part>
std::array<Key, 2> names_in(Key key, [[maybe_unused]] const Part& value) {
  if constexpr (std::is_same_v<Part, HardwareRecord>) return {0, 0};
  if constexpr (std::is_same_v<Part, JobRecord>) {
    const FaultRecord& faults = value.faults;
    return {faults.live.first_error ? FaultRecord::key_of_error(faults.rank_of_error()) : 0, 0};
  }
  if constexpr (std::is_same_v<Part, BarRecord>) return {key, value.latest.peaks.unit};
  return {key, 0};
}

/// How many keys of a kind a whole job may have.
template <class Part>
inline constexpr std::size_t most_keys =
    std::is_same_v<Part, MetricRecord> ? limits::metrics : limits::bar_names;

}  // namespace rankbar::detail
