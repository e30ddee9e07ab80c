#pragma once

#include <cstdint>
#include <map>
#include <tuple>

#include "record/parts.hpp"

namespace rankbar::detail {

/// Holds one `Of<Part>` for each kind of part, so that code is written once for all four.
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
  std::tuple<Of<JobRecord>, Of<BarRecord>, Of<MetricRecord>, Of<PhaseRecord>> parts_;
};

/// Calls `visit.template operator()<Part>()` for each kind of part.
template <class Visit>
void for_each_part(Visit&& visit) {
  visit.template operator()<JobRecord>();
  visit.template operator()<BarRecord>();
  visit.template operator()<MetricRecord>();
  visit.template operator()<PhaseRecord>();
}

template <class Part>
struct Entry {
  Part value{};
  /// In a rank's own sheet it rises with every change. In a merged sheet it is the round that
  /// brought the value, counted from 1.
  std::uint64_t stamp = 0;
  double time = 0;  // when the value was true, in seconds since this rank joined
};

template <class Part>
using Table = std::map<Key, Entry<Part>>;

/// Everything about one rank, or about the job. A Record is a window of fixed size onto it.
using Sheet = PerPart<Table>;

/// The key of a sheet's only JobRecord.
inline constexpr Key job_key = 1;

template <class Part>
const Part& value_in(const Sheet& sheet, Key key) {
  static constexpr Part nothing{};
  const auto found = sheet.of<Part>().find(key);
  return found == sheet.of<Part>().end() ? nothing : found->second.value;
}

inline const JobRecord& job_in(const Sheet& sheet) { return value_in<JobRecord>(sheet, job_key); }

}  // namespace rankbar::detail
