#pragma once

#include <optional>

#include "record/fields.hpp"

namespace rankbar::detail {

struct ProgramExit {
  int code = 0;     // 128 + n for signal n
  double time = 0;  // Unix time
  /// The launcher had signalled the rank, as it does after another rank has failed.
  bool after_a_signal = false;
};

/// The part of a JobRecord that is about the programs of the ranks under `rankbar run`.
struct ProgramRecord {
  struct Counts {
    Count ranks = 0;
    Count succeeded = 0;
    Count failed = 0;   // by themselves, and not after a signal
    Count stopped = 0;  // as by SIGSTOP
  } counts;

  struct Live {
    Least<Count> first_failure;  // see `failure_order`
    RankSpan failed;
    RankedMost stopped;  // for how long
    Least<double> idle;  // as ProgramSample::idle_for
  } live;

  /// Orders failures by time, and those that follow a signal last. The low byte is the exit code.
  static Count failure_order(const ProgramExit& exit) {
    const Count microseconds = to_count(exit.time * 1e6) & ((Count{1} << 53) - 1);
    return Count{exit.after_a_signal ? 1 : 0} << 61 | microseconds << 8 | (exit.code & 0xFF);
  }

  /// That of the first rank to fail, or 0 once all `ranks` have ended well.
  std::optional<int> exit_code(int ranks) const {
    if (live.first_failure) return static_cast<int>(*live.first_failure & 0xFF);
    return counts.succeeded >= ranks ? std::optional(0) : std::nullopt;
  }
};

}  // namespace rankbar::detail
