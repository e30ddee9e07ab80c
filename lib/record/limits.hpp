#pragma once

#include <cstddef>

// The limits that docs/guarantees.md states.
namespace rankbar::detail::limits {

inline constexpr std::size_t bar_names = 4096;      // over a job's life
inline constexpr std::size_t running_bars = 256;    // on one rank at once
inline constexpr std::size_t metrics_per_bar = 64;  // counters and gauges together
inline constexpr std::size_t metrics = 16384;       // over a job's life
inline constexpr std::size_t phases = 256;          // names, over a job's life
inline constexpr std::size_t name_bytes = 255;
inline constexpr int ranks = (1 << 24) - 1;

inline constexpr std::size_t ranks_asked_for_stacks = 1024;  // and those that an alert names
inline constexpr std::size_t stack_groups = 32;
inline constexpr std::size_t stack_frames = 40;

/// Past Open MPI's shared-memory eager limit, a message may wait for its sender's next MPI call.
inline constexpr std::size_t message_bytes = 4000;

}  // namespace rankbar::detail::limits
