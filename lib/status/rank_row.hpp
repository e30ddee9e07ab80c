#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "record/snapshot.hpp"

namespace rankbar::detail {

/// What one rank is doing, as `rankbar status --ranks` shows it.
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
};

RankRow row_of(const Snapshot& own, const Labels& labels);

std::string encode(const RankRow& row);
/// Throws std::runtime_error.
RankRow decode_row(std::string_view bytes);

}  // namespace rankbar::detail
