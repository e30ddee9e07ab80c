#include "inspect/thread_activity.hpp"

#include <fcntl.h>

#include <sstream>
#include <system_error>

#include "system/file.hpp"
#include "system/process_stat.hpp"

namespace rankbar::detail {

ThreadActivityMonitor::Counters ThreadActivityMonitor::read_counters() const {
  const auto read = [&](const char* name) {
    return File::open(folder_ / name, O_RDONLY).read(1024);
  };
  Counters counters{status_field(folder_, "voluntary_ctxt_switches") + read("io"),
                    stat_in(folder_).value_or(ProcessStat{}).user_time};
  std::istringstream(read("schedstat")) >> counters.nanoseconds_on_a_core >>
      counters.nanoseconds_waiting_for_a_core >> counters.time_slices;
  return counters;
}

std::optional<bool> ThreadActivityMonitor::yields_between(const Counters& first,
                                                          const Counters& last) {
  constexpr double least_slices = 10;
  constexpr double least_seconds = 0.2;
  // A thread that yields runs for about 10 us at a time. A full time slice is at least 700 us.
  constexpr double longest_mean_slice = 200e-6;
  // One that is often preempted has short slices too, but still gets its share of the core.
  constexpr double largest_share = 0.02;

  const double slices = last.time_slices - first.time_slices;
  const double ran = (last.nanoseconds_on_a_core - first.nanoseconds_on_a_core) / 1e9;
  const double seconds =
      ran + (last.nanoseconds_waiting_for_a_core - first.nanoseconds_waiting_for_a_core) / 1e9;
  if (slices < least_slices || seconds < least_seconds) return std::nullopt;
  return ran / slices < longest_mean_slice && ran / seconds < largest_share;
}

ThreadActivity ThreadActivityMonitor::check() try {
  constexpr double least_user_ticks = 2;
  const Counters now = read_counters();
  const Counters before = std::exchange(at_last_check_, now);
  if (now.sleeps_and_io != before.sleeps_and_io) {
    at_last_sleep_or_io_ = when_yields_was_set_ = now;
    yields_ = false;
  }
  if (const std::optional<bool> yields = yields_between(when_yields_was_set_, now)) {
    yields_ = *yields;
    when_yields_was_set_ = now;
  }
  if (yields_) return ThreadActivity::yielding;
  const bool computes = now.user_ticks > before.user_ticks &&
                        now.user_ticks >= at_last_sleep_or_io_.user_ticks + least_user_ticks;
  return computes ? ThreadActivity::computing : ThreadActivity::other;
} catch (const std::system_error&) {
  return ThreadActivity::other;
}

}  // namespace rankbar::detail
