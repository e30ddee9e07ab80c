#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "record/sample.hpp"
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
  // Only under `rankbar run`.
  bool stopped = false;
  std::optional<double> mpi_share = std::nullopt;
  std::string mpi_call = {};
};

RankRow row_of(const Snapshot& own, const Labels& labels,
               const std::optional<ProgramSample>& program = std::nullopt);

std::string encode(const RankRow& row);
/// Throws std::runtime_error.
RankRow decode_row(std::string_view bytes);

}  // namespace rankbar::detail
