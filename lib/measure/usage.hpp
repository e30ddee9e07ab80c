#pragma once

#include <optional>

namespace rankbar::detail {

/// What this process has used so far, all threads together. /proc may lack some of the values.
struct Usage {
  double cpu_seconds = 0;
  std::optional<double> resident_bytes;
  std::optional<double> bytes_read;
  std::optional<double> bytes_written;
};

Usage process_usage();

/// Whether the process has started CUDA. Costs a system call for each of its open files.
bool process_uses_cuda();

}  // namespace rankbar::detail
