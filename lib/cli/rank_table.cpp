#include "cli/rank_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <tuple>

#include "record/numbers.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

using namespace detail;
using Cells = std::vector<std::string>;

constexpr std::size_t most_rank_lines = 128;

/// Ranks that share a line: one rank, or those of a host that are in the same bar and phase.
struct RankGroup {
  std::vector<int> ranks;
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
  sum.quiet = std::max(sum.quiet, row.quiet);
  group.sum.age = std::max(group.sum.age, rank.age);
}

Cells cells_of(const RankGroup& group) {
  const RankInfo& rank = group.sum;
  Cells cells{rank_list_text(group.ranks), printable(rank.host),
              group.ranks.size() == 1 && rank.pid != 0 ? std::to_string(rank.pid) : ""};
  if (!rank.row) {
    cells.emplace_back("no answer");
    return cells;
  }
  const RankRow& row = *rank.row;
  const std::string count =
      row.total ? fmt::format("{}/{}", row.count, *row.total) : std::to_string(row.count);
  cells.insert(cells.end(), {printable(row.bar.value_or("")), row.bar ? count : "",
                             row.rate ? brief(*row.rate) + "/s" : "",
                             row.closed ? "(closed)" : printable(row.phase),
                             row.quiet ? duration_text(*row.quiet) : "", duration_text(rank.age)});
  return cells;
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

std::string rank_table(const std::vector<RankInfo>& ranks) {
  const bool by_host = ranks.size() > most_rank_lines;
  std::vector<RankGroup> groups;
  std::map<std::tuple<std::string, bool, std::optional<std::string>, std::string, bool>,
           std::size_t>
      group_of;
  for (const RankInfo& rank : ranks) {
    const RankRow row = rank.row.value_or(RankRow{});
    if (!by_host) group_of.clear();
    const auto [entry, is_new] = group_of.try_emplace(
        {rank.host, rank.row.has_value(), row.bar, row.phase, row.closed}, groups.size());
    if (is_new) groups.emplace_back();
    add_to_group(groups[entry->second], rank);
  }
  std::vector<Cells> lines{
      {by_host ? "RANKS" : "RANK", "HOST", "PID", "BAR", "COUNT", "RATE", "PHASE", "QUIET", "AGE"}};
  std::ranges::transform(groups, std::back_inserter(lines), cells_of);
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
                      {"age", rank.row ? Json(rank.age) : Json()}});
    }
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace rankbar::cli
