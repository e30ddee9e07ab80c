#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <exception>
#include <memory>
#include <vector>

#include "count/tally.hpp"
#include "record/sample.hpp"

namespace rankbar::detail {

class Registry;

/// A gauge's value before its first `set`: a NaN that no arithmetic gives.
inline constexpr std::uint64_t unset_gauge_bits = 0x7FF8'0000'0000'BA25;

/// A counter has a tally, a gauge a value. The handles share them.
struct Metric {
  Key key = 0;
  std::shared_ptr<Tally> tally;
  std::shared_ptr<std::atomic<double>> value;
};

/// Programs give the largest integer, or about that, for a loop that has no end.
inline std::optional<Count> unless_endless(std::optional<Count> total) {
  return total >= max_count - (1 << 20) ? std::nullopt : total;
}

/// The sum of two threads' parts in one pass.
PassSample sum_of_parts(PassSample all, const PassSample& part);

/// One Bar's part in one pass. That Bar and, while it runs, the Registry share it.
struct Pass {
  Pass(std::shared_ptr<Registry> owner, Key bar, std::uintptr_t opened_by,
       std::shared_ptr<PollRequest> poll_request)
      : tally(std::move(poll_request)), registry(std::move(owner)), key(bar), opener(opened_by) {}

  /// Reads the current values. The caller holds the registry's mutex.
  PassSample sample() const;

  Tally tally;
  const std::shared_ptr<Registry> registry;
  const Key key;
  const std::uintptr_t opener;  // a thread, or one of Python's tasks
  const int exceptions_at_open = std::uncaught_exceptions();
  /// Added to the tally's covered amount. Written by `cover_to`, read by the sampling thread.
  std::atomic<double> covered_offset{0};
  std::atomic<std::uint64_t> positions_given{0};  // likewise; only its changes matter

  std::atomic<bool> asks_to_stop{false};  // written by `should_stop`, read likewise

  // Guarded by the registry's mutex.
  bool is_stopping = false;        // `stop` has been called
  bool opened_after_stop = false;  // should_stop had already returned true
  PassSample base_sample;          // the fields that the tallies do not hold
  std::vector<Metric> metrics;
};

}  // namespace rankbar::detail
