#include "control/survey.hpp"

#include <algorithm>

#include "os/format.hpp"

namespace rankbar::detail {

namespace {

// Seconds without any answer after which the rest are given up.
constexpr double patience_for_rows = 2.5;
constexpr double patience_for_stacks = 8;
constexpr double longest_survey = 27;

/// Up to this size, every rank of a group gives its own stack.
constexpr std::size_t small_group = 8;
/// Of ranks that do not answer, for one rank that does.
constexpr std::size_t most_stacks_for_others = 4;

}  // namespace

Survey::Survey(const Question& question, std::vector<RankState> ranks,
               const std::vector<int>& absent, Ask ask, double now)
    : question_(question),
      ask_(std::move(ask)),
      ranks_(std::move(ranks)),
      started_at_(now),
      heard_at_(now) {
  const Question for_rows{Request::make(RequestKind::rows)};
  asked_id_ = for_rows.request.id;
  for (const RankState& rank : ranks_) {
    if (rank.row && rank.row->closed) continue;
    if (!std::ranges::binary_search(absent, rank.rank)) awaited_.insert(rank.rank);
    ask_(rank.rank, for_rows);
  }
}

void Survey::take(int from, Answer answer, double now) {
  if (answer.request != asked_id_) return;
  awaited_.erase(from);
  heard_at_ = now;
  for (RankState& given : answer.ranks) {
    if (given.rank < 0 || given.rank >= std::ssize(ranks_)) continue;
    RankState& rank = ranks_[static_cast<std::size_t>(given.rank)];
    if (given.row) {
      rank = std::move(given);
      rank.has_answered = true;
      continue;
    }
    if (!given.stack) continue;
    const std::vector<int>& others = stands_for_[rank.rank];
    if (!others.empty())
      given.stack->add_note(format_text("outer frames as on rank {}", rank.rank));
    rank.stack = given.stack;
    for (const int other : others) ranks_[static_cast<std::size_t>(other)].stack = given.stack;
  }
}

/// Of the ranks that have answered, the smallest group first.
std::vector<std::vector<int>> Survey::groups_by_row() const {
  std::map<std::tuple<std::string, std::uint32_t, std::string, std::optional<Count>, bool>,
           std::vector<int>>
      by_row;
  for (const RankState& rank : ranks_) {
    if (!rank.has_answered || !rank.row) continue;
    const RankRow& row = *rank.row;
    by_row[{row.wait_call, row.call_site, row.phase, row.collectives, row.stopped}].push_back(
        rank.rank);
  }
  std::vector<std::vector<int>> groups;
  groups.reserve(by_row.size());
  for (auto& [row, group] : by_row) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, {}, &std::vector<int>::size);
  return groups;
}

/// One rank stands for a large group whose call site is known. Otherwise only the stacks can show
/// how the ranks differ.
std::vector<int> Survey::ranks_to_unwind() {
  const auto is_named = [&](int rank) {
    return std::ranges::count(question_.ranks, rank, &RankState::rank) > 0;
  };
  std::vector<int> chosen;
  for (std::vector<int>& group : groups_by_row()) {
    if (group.size() > small_group &&
        ranks_[static_cast<std::size_t>(group[0])].row->call_site != 0) {
      chosen.push_back(group[0]);
      for (const int rank : group) ranks_[static_cast<std::size_t>(rank)].is_asked_for_stack = true;
      stands_for_[group[0]].assign(group.begin() + 1, group.end());
      continue;
    }
    // Blocks of neighbours that are spread over the job keep the lists of ranks short.
    constexpr std::size_t blocks = 16;
    const std::size_t room =
        limits::ranks_asked_for_stacks - std::min(chosen.size(), limits::ranks_asked_for_stacks);
    const std::size_t spacing = (group.size() + blocks - 1) / blocks;
    for (std::size_t i = 0; i < group.size(); ++i) {
      if (group.size() <= room || i % spacing < room / blocks || is_named(group[i]))
        chosen.push_back(group[i]);
    }
  }
  return chosen;
}

void Survey::ask_for_stacks(double now) {
  std::map<int, std::vector<RankState>> tasks;  // by the rank that takes the stacks
  for (const int rank : ranks_to_unwind()) tasks[rank].push_back({rank});
  // A frozen rank cannot answer, but a rank on its host can read its stack.
  std::map<std::string_view, int> neighbours;
  for (const RankState& rank : ranks_) {
    if (rank.has_answered) neighbours.try_emplace(rank.host, rank.rank);
  }
  for (RankState& rank : ranks_) {
    if (rank.has_answered) continue;
    rank.is_asked_for_stack = true;
    if (rank.row && rank.row->closed) rank.stack = {{}, "it has closed"};
    const auto neighbour = neighbours.find(rank.host);
    if (!rank.stack && rank.pid != 0 && neighbour != neighbours.end() &&
        tasks[neighbour->second].size() <= most_stacks_for_others)
      tasks[neighbour->second].push_back({.rank = rank.rank, .pid = rank.pid});
  }
  const Request request = Request::make(RequestKind::stacks, question_.request.value);
  asked_id_ = request.id;
  awaited_.clear();
  heard_at_ = now;
  for (auto& [rank, subjects] : tasks) {
    for (const RankState& subject : subjects)
      ranks_[static_cast<std::size_t>(subject.rank)].is_asked_for_stack = true;
    awaited_.insert(rank);
    ask_(rank, {request, std::move(subjects)});
  }
}

void Survey::step(double now) {
  const double patience = stage_ == Stage::rows ? patience_for_rows : patience_for_stacks;
  if (is_over() ||
      (!awaited_.empty() && now - heard_at_ < patience && now - started_at_ < longest_survey))
    return;
  if (stage_ == Stage::rows && question_.request.kind == RequestKind::stacks) {
    stage_ = Stage::stacks;
    return ask_for_stacks(now);
  }
  stage_ = Stage::over;
  for (RankState& rank : ranks_) rank.age += now - started_at_;
}

}  // namespace rankbar::detail
