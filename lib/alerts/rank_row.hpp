#pragma once

#include <optional>
#include <string>

#include "record/sample.hpp"
#include "record/snapshot.hpp"
#include "stacks/rank_stack.hpp"

namespace rankbar::detail {

/// What one rank is doing, as `rankbar status --ranks` shows it and as a verdict reads it.
struct RankRow {
  /// The innermost running bar, or else the one that was first opened last.
  std::optional<std::string> bar;
  std::string phase;
  Count count = 0;
  std::optional<Count> total;
  std::optional<double> rate;
  std::optional<double> quiet;  // time since the bar last advanced, while it runs
  bool closed = false;
  bool is_wrapped = false;  // the row is from `rankbar run`
  bool stopped = false;     // only it knows that
  /// Where waiting is measured: its recent share of the time, and the call that the rank is in.
  std::optional<double> wait_share = std::nullopt;
  std::string wait_call = {};
  /// The share without pauses, and the samples behind it.
  double regular_wait_share = 0;
  double wait_samples = 0;

  bool communicates = false;    // so where it is at one moment is chance
  std::uint32_t call_site = 0;  // as in WaitSample, once it has stayed in the call for a while
  std::optional<TorchSample> torch = std::nullopt;
  Count collectives = 0;  // issued on all of torch's groups
  /// Of `phase`, while a bar runs. Phases are numbered as a rank first enters them.
  std::optional<Count> phase_number = std::nullopt;

  /// Where it is in its innermost running lockstep bar.
  struct Step {
    std::string bar;
    Count pass = 0;
    Count count = 0;
    bool is_last = false;
    auto operator<=>(const Step&) const = default;
  };
  std::optional<Step> step = std::nullopt;
};

/// All that is known of one rank. The host is empty and the pid zero if even those are not.
struct RankState {
  int rank = 0;
  std::string host = {};
  int pid = 0;
  std::optional<RankRow> row = std::nullopt;
  double age = 0;  // the row is at most this old
  bool has_answered = false;
  bool is_asked_for_stack = false;
  std::optional<RankStack> stack = std::nullopt;
};

/// `waits` is the rank's last sample of them, if that is at hand.
RankRow row_of(const Snapshot& own, const Labels& labels,
               const std::optional<WaitSample>& waits = std::nullopt);

// The decoders throw std::runtime_error.
std::string encode(const RankRow& row);
RankRow decode_row(std::string_view bytes);
std::string encode(const std::vector<RankState>& ranks);
std::vector<RankState> decode_rank_states(std::string_view bytes);

}  // namespace rankbar::detail
