#include "cli/rank_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "record/numbers.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

using namespace detail;
using Cells = std::vector<std::string>;

constexpr std::size_t most_rank_lines = 128;

/// Ranks that share a line: one rank, or those of a host that are in the same bar and phase.
struct RankGroup {
  std::vector<std::int64_t> ranks;
  RankInfo sum;
};

void add_to_group(RankGroup& group, const RankInfo& rank) {
  group.ranks.push_back(rank.rank);
  if (group.ranks.size() == 1) group.sum = rank;
  if (group.ranks.size() == 1 || !rank.row) return;
  RankRow& sum = *group.sum.row;
  const RankRow& row = *rank.row;
  sum.count = saturating_add(sum.count, row.count);
  sum.total =
      sum.total && row.total ? std::optional(saturating_add(*sum.total, *row.total)) : std::nullopt;
  if (row.rate) sum.rate = sum.rate.value_or(0) + *row.rate;
  if (row.mpi_share) {
    const double mean = sum.mpi_share.value_or(*row.mpi_share);
    sum.mpi_share = mean + (*row.mpi_share - mean) / static_cast<double>(group.ranks.size());
  }
  sum.quiet = std::max(sum.quiet, row.quiet);
  group.sum.age = std::max(group.sum.age, rank.age);
}

std::string phase_text(const RankRow& row) {
  if (row.closed || row.stopped) return row.closed ? "(closed)" : "(stopped)";
  return printable(row.phase);
}

Cells cells_of(const RankGroup& group, bool with_mpi) {
  const RankInfo& rank = group.sum;
  Cells cells{ranges_text(group.ranks), printable(rank.host),
              group.ranks.size() == 1 && rank.pid != 0 ? std::to_string(rank.pid) : ""};
  if (!rank.row) {
    cells.emplace_back("no answer");
    return cells;
  }
  const RankRow& row = *rank.row;
  const std::string count =
      row.total ? fmt::format("{}/{}", row.count, *row.total) : std::to_string(row.count);
  cells.insert(cells.end(), {printable(row.bar.value_or("")), row.bar ? count : "",
                             row.rate ? brief(*row.rate) + "/s" : "", phase_text(row),
                             row.quiet ? duration_text(*row.quiet) : "", duration_text(rank.age)});
  if (with_mpi) {
    cells.push_back(row.mpi_share ? fmt::format("{:.0f}%", 100 * *row.mpi_share) : "");
    cells.push_back(row.mpi_call.empty() ? "-" : printable(row.mpi_call));
  }
  return cells;
}

bool has_mpi_samples(const std::vector<RankInfo>& ranks) {
  return std::ranges::any_of(ranks, [](auto& rank) { return rank.row && rank.row->mpi_share; });
}

std::string aligned(const std::vector<Cells>& lines) {
  std::vector<std::size_t> widths(lines.front().size());
  for (const Cells& cells : lines) {
    for (std::size_t i = 0; i < cells.size(); ++i)
      widths[i] = std::max(widths[i], fmt::formatted_size("{}", cells[i]));
  }
  std::string text;
  for (const Cells& cells : lines) {
    for (std::size_t i = 0; i + 1 < cells.size(); ++i)
      text += fmt::format("{:<{}}  ", cells[i].empty() ? "-" : cells[i], widths[i]);
    text += cells.back() + "\n";
  }
  return text;
}

}  // namespace

void join_rows_of_parents_and_programs(std::vector<RunRanks>& runs) {
  if (runs.size() != 2 ||
      !std::ranges::equal(runs[0].ranks, runs[1].ranks, {}, &RankInfo::pid, &RankInfo::pid))
    return;
  if (has_mpi_samples(runs[0].ranks)) std::swap(runs[0], runs[1]);
  if (!has_mpi_samples(runs[1].ranks)) return;
  for (std::size_t rank = 0; rank < runs[0].ranks.size(); ++rank) {
    std::optional<RankRow>& row = runs[0].ranks[rank].row;
    const std::optional<RankRow>& parents = runs[1].ranks[rank].row;
    if (!row) runs[0].ranks[rank] = runs[1].ranks[rank];
    if (!row || !parents) continue;
    row->stopped = parents->stopped;
    row->mpi_share = parents->mpi_share;
    row->mpi_call = parents->mpi_call;
  }
  runs.pop_back();
}

std::string rank_table(const std::vector<RankInfo>& ranks) {
  const bool by_host = ranks.size() > most_rank_lines;
  std::vector<RankGroup> groups;
  std::map<Cells, std::size_t> group_of;
  for (const RankInfo& rank : ranks) {
    Cells alike{rank.host};
    if (const auto& row = rank.row)
      alike.insert(alike.end(), {row->bar.value_or(""), phase_text(*row), row->mpi_call});
    if (!by_host) group_of.clear();
    const auto [entry, is_new] = group_of.try_emplace(alike, groups.size());
    if (is_new) groups.emplace_back();
    add_to_group(groups[entry->second], rank);
  }
  const bool with_mpi = has_mpi_samples(ranks);
  std::vector<Cells> lines{
      {by_host ? "RANKS" : "RANK", "HOST", "PID", "BAR", "COUNT", "RATE", "PHASE", "QUIET", "AGE"}};
  if (with_mpi) lines[0].insert(lines[0].end(), {"MPI", "CALL"});
  for (const RankGroup& group : groups) lines.push_back(cells_of(group, with_mpi));
  return aligned(lines);
}

std::string json_with_ranks(const Status& status, const std::vector<RunRanks>& runs) {
  using Json = nlohmann::ordered_json;
  const auto or_null = [](const auto& value) { return value ? Json(*value) : Json(nullptr); };
  Json json = Json::parse(to_json(status));
  Json& rows = json["rank_rows"] = Json::array();
  for (const RunRanks& run : runs) {
    for (const RankInfo& rank : run.ranks) {
      const RankRow row = rank.row.value_or(RankRow{});
      rows.push_back({{"run", run.name},
                      {"rank", rank.rank},
                      {"host", rank.host.empty() ? Json() : Json(rank.host)},
                      {"pid", rank.pid == 0 ? Json() : Json(rank.pid)},
                      {"bar", or_null(row.bar)},
                      {"count", row.bar ? Json(row.count) : Json()},
                      {"total", or_null(row.total)},
                      {"rate", or_null(row.rate)},
                      {"phase", row.phase.empty() ? Json() : Json(row.phase)},
                      {"quiet", or_null(row.quiet)},
                      {"closed", rank.row ? Json(row.closed) : Json()},
                      {"stopped", rank.row ? Json(row.stopped) : Json()},
                      {"mpi_share", or_null(row.mpi_share)},
                      {"mpi_call", row.mpi_call.empty() ? Json() : Json(row.mpi_call)},
                      {"age", rank.row ? Json(rank.age) : Json()}});
    }
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace rankbar::cli
