#include "cli/rank_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/outliers.hpp"
#include "os/format.hpp"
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
  RankState sum;
  Outlier outlier = Outlier::no;
};

void add_to_group(RankGroup& group, const RankState& rank) {
  group.ranks.push_back(rank.rank);
  if (group.ranks.size() == 1) group.sum = rank;
  if (group.ranks.size() == 1 || !rank.row) return;
  RankRow& sum = *group.sum.row;
  const RankRow& row = *rank.row;
  sum.count = saturating_add(sum.count, row.count);
  sum.total =
      sum.total && row.total ? std::optional(saturating_add(*sum.total, *row.total)) : std::nullopt;
  if (row.rate) sum.rate = sum.rate.value_or(0) + *row.rate;
  if (row.wait_share) {
    const double mean = sum.wait_share.value_or(*row.wait_share);
    sum.wait_share = mean + (*row.wait_share - mean) / static_cast<double>(group.ranks.size());
  }
  sum.quiet = std::max(sum.quiet, row.quiet);
  group.sum.age = std::max(group.sum.age, rank.age);
}

std::string phase_text(const RankRow& row) {
  if (row.closed || row.stopped) return row.closed ? "(closed)" : "(stopped)";
  return printable(row.phase);
}

Cells cells_of(const RankGroup& group, bool with_waits) {
  const RankState& rank = group.sum;
  Cells cells{ranges_text(group.ranks), printable(rank.host),
              group.ranks.size() == 1 && rank.pid != 0 ? std::to_string(rank.pid) : ""};
  if (!rank.row) {
    cells.emplace_back("no answer");
    return cells;
  }
  const RankRow& row = *rank.row;
  const std::string count =
      row.total ? format_text("{}/{}", row.count, *row.total) : std::to_string(row.count);
  cells.insert(cells.end(), {printable(row.bar.value_or("")), row.bar ? count : "",
                             row.rate ? brief(*row.rate) + "/s" : "", phase_text(row),
                             row.quiet ? duration_text(*row.quiet) : "", duration_text(rank.age)});
  if (with_waits) {
    cells.push_back(row.wait_share ? format_text("{:.0f}%", 100 * *row.wait_share) : "");
    cells.push_back(row.wait_call.empty() ? "-" : printable(row.wait_call));
  }
  return cells;
}

/// A line, if several ranks are slow and all of them are on one of the job's hosts.
std::string host_of_slow_ranks(const std::vector<RankState>& ranks,
                               const std::vector<std::int64_t>& slow) {
  if (slow.size() < 2) return "";
  const auto host_of = [&](std::int64_t rank) {
    return ranks[static_cast<std::size_t>(rank)].host;
  };
  const std::string host = host_of(slow[0]);
  const auto on_host = std::ranges::count(ranks, host, &RankState::host);
  if (std::ranges::count(slow, host, host_of) < std::ssize(slow) || on_host == std::ssize(ranks))
    return "";
  return format_text("the slow ranks ({}) are all on {}, which runs {} of the {} ranks\n",
                     ranges_text(slow), printable(host), on_host, ranks.size());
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
      text += format_text("{:<{}}  ", cells[i].empty() ? "-" : cells[i], widths[i]);
    text += cells.back() + "\n";
  }
  return text;
}

}  // namespace

void join_rows_of_parents_and_programs(std::vector<RunRanks>& runs) {
  if (runs.size() != 2 ||
      !std::ranges::equal(runs[0].ranks, runs[1].ranks, {}, &RankState::pid, &RankState::pid))
    return;
  const auto is_of_parents = [](const RunRanks& run) {
    return std::ranges::any_of(run.ranks,
                               [](auto& rank) { return rank.row && rank.row->is_wrapped; });
  };
  if (is_of_parents(runs[0])) std::swap(runs[0], runs[1]);
  if (!is_of_parents(runs[1])) return;
  for (std::size_t rank = 0; rank < runs[0].ranks.size(); ++rank) {
    std::optional<RankRow>& row = runs[0].ranks[rank].row;
    const std::optional<RankRow>& parents = runs[1].ranks[rank].row;
    if (!row) runs[0].ranks[rank] = runs[1].ranks[rank];
    if (row && parents) row->stopped = parents->stopped;
  }
  runs.pop_back();
}

std::string rank_table(const std::vector<RankState>& ranks, const std::vector<Alert>& alerts) {
  const Outliers outliers = find_outliers(ranks, alerts);
  const bool by_host = ranks.size() > most_rank_lines;
  std::vector<RankGroup> groups;
  std::map<Cells, std::size_t> group_of;
  for (const RankState& rank : ranks) {
    const Outlier outlier = outliers.of_rank[static_cast<std::size_t>(rank.rank)];
    Cells alike{rank.host, std::to_string(static_cast<int>(outlier))};
    if (const auto& row = rank.row)
      alike.insert(alike.end(), {row->bar.value_or(""), phase_text(*row), row->wait_call});
    if (!by_host) group_of.clear();
    const auto [entry, is_new] = group_of.try_emplace(alike, groups.size());
    if (is_new) groups.push_back({{}, {}, outlier});
    add_to_group(groups[entry->second], rank);
  }
  std::ranges::stable_sort(groups, {}, &RankGroup::outlier);
  const bool with_waits =
      std::ranges::any_of(ranks, [](auto& rank) { return rank.row && rank.row->wait_share; });
  std::vector<Cells> lines{
      {by_host ? "RANKS" : "RANK", "HOST", "PID", "BAR", "COUNT", "RATE", "PHASE", "QUIET", "AGE"}};
  if (with_waits) lines[0].insert(lines[0].end(), {"WAIT", "CALL"});
  for (const RankGroup& group : groups) lines.push_back(cells_of(group, with_waits));
  return aligned(lines) + host_of_slow_ranks(ranks, outliers.slow_ranks);
}

std::string json_with_ranks(const Status& status, const std::vector<RunRanks>& runs) {
  using Json = nlohmann::ordered_json;
  const auto or_null = [](const auto& value) { return value ? Json(*value) : Json(nullptr); };
  Json json = Json::parse(to_json(status));
  Json& rows = json["rank_rows"] = Json::array();
  for (const RunRanks& run : runs) {
    for (const RankState& rank : run.ranks) {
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
                      {"wait_share", or_null(row.wait_share)},
                      {"wait_call", row.wait_call.empty() ? Json() : Json(row.wait_call)},
                      {"age", rank.row ? Json(rank.age) : Json()}});
    }
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace rankbar::cli
