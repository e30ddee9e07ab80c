#include "status/stack_groups.hpp"

#include <algorithm>
#include <map>

#include "os/format.hpp"
#include "record/limits.hpp"
#include "stacks/rank_stack.hpp"

namespace rankbar::detail {
namespace {

void add_ranks(StackGroup& group, int first, int last) {
  auto& ranges = group.rank_ranges;
  if (first > last) return;
  if (!ranges.empty() && ranges.back().second + 1 == first) {
    ranges.back().second = last;
  } else {
    ranges.emplace_back(first, last);
  }
}

RankStack shown_stack_of(const RankState& rank) {
  if (rank.stack) return *rank.stack;
  return {{},
          rank.has_answered && !rank.is_asked_for_stack ? "not asked, since the job is large"
                                                        : "no answer"};
}

/// Keeps the named ranks' groups, and then the largest and the smallest in turn.
void merge_surplus_groups(std::vector<StackGroup>& groups, std::span<const int> named) {
  if (groups.size() <= limits::stack_groups) return;
  const auto has_named_rank = [&](const StackGroup& group) {
    return std::ranges::any_of(group.rank_ranges, [&](const auto& range) {
      return std::ranges::any_of(
          named, [&](int rank) { return rank >= range.first && rank <= range.second; });
    });
  };
  std::ranges::stable_sort(groups, {}, size_of);
  std::ranges::stable_sort(groups, std::greater{}, has_named_rank);
  constexpr std::ptrdiff_t largest_kept = 8;
  const auto first = groups.begin() + limits::stack_groups - largest_kept - 1;
  const auto last = groups.end() - largest_kept;
  std::vector<std::pair<int, int>> ranges;
  for (auto group = first; group != last; ++group)
    ranges.insert(ranges.end(), group->rank_ranges.begin(), group->rank_ranges.end());
  std::ranges::sort(ranges);
  StackGroup rest{{}, {}, format_text("{} other stacks", last - first)};
  for (const auto& [from, to] : ranges) add_ranks(rest, from, to);
  groups.erase(first, last);
  groups.push_back(std::move(rest));
}

}  // namespace

std::int64_t size_of(const StackGroup& group) {
  std::int64_t size = 0;
  for (const auto& [first, last] : group.rank_ranges) size += last - first + 1;
  return size;
}

std::vector<StackGroup> group_stacks(std::span<const RankState> ranks, std::span<const int> named) {
  std::vector<StackGroup> groups;
  std::map<std::string, std::size_t> index_of;
  for (const RankState& rank : ranks) {
    RankStack stack = shown_stack_of(rank);
    const auto [entry, is_new] = index_of.try_emplace(encode(stack), groups.size());
    if (is_new) groups.push_back({{}, std::move(stack.frames), std::move(stack.note)});
    add_ranks(groups[entry->second], rank.rank, rank.rank);
  }
  merge_surplus_groups(groups, named);
  std::ranges::sort(groups, {}, [](const StackGroup& group) {
    return std::pair(size_of(group), group.rank_ranges.front());
  });
  return groups;
}

}  // namespace rankbar::detail
