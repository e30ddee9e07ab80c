#pragma once

#include <atomic>
#include <cstdint>

namespace rankbar::detail {

/// When the display next shows running bars, so that a caller can fetch expensive values just in
/// time. The display's thread writes it, and any thread reads it.
struct RefreshSchedule {
  std::atomic<std::int64_t> shown{0};  // frames, or batches of log lines
  std::atomic<double> next_at{0};      // since the Unix epoch
};

}  // namespace rankbar::detail
