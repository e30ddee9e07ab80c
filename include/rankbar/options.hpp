#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "rankbar/abi.hpp"

namespace rankbar {

/// How the ranks share a bar's work.
enum class Work {
  shard,     ///< Each rank has its own items. The count is the sum; the last rank sets the end.
  queue,     ///< Ranks draw from one pool. The count is the sum; the summed rate sets the end.
  lockstep,  ///< All ranks take the same steps. The count is the slowest rank's.
};

/// `total`, `source` and `initial` are this rank's. For a queue they are the whole job's, and any
/// rank may give them.
struct RANKBAR_STD_ABI BarOptions {
  Work work = Work::shard;
  /// Number of items. Zero is a length, not "unknown".
  std::optional<std::int64_t> total = std::nullopt;
  /// Size of what the items come from: bytes, shards, simulated time. See Bar::cover.
  std::optional<double> source = std::nullopt;
  /// Items done before a resume. They count as done, never as speed.
  std::optional<std::int64_t> initial = std::nullopt;
  std::string unit = "it";
  /// For a resume, or a rank that skips a pass. By default one more than last time, from 1.
  std::optional<std::int64_t> pass = std::nullopt;
  /// The pass ends when its residual falls to this. See Bar::residual. With this or a limit, the
  /// work is lockstep.
  std::optional<double> target = std::nullopt;
  /// The pass ends at this count at the latest.
  std::optional<std::int64_t> limit = std::nullopt;
};

}  // namespace rankbar
