#include "status/stack_groups.hpp"

#include <algorithm>
#include <map>

#include "inspect/rank_stack.hpp"
#include "record/limits.hpp"
#include "system/format.hpp"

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

StackGroup group_with_stack(std::string_view payload) try {
  if (payload.empty()) return {{}, {}, "no answer"};
  RankStack stack = decode_stack(payload);
  return {{}, std::move(stack.frames), std::move(stack.note)};
} catch (const std::runtime_error&) {
  return {{}, {}, "the answer is damaged"};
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

std::vector<StackGroup> group_stacks(std::span<const Answer> answers, int ranks,
                                     std::span<const int> named) {
  std::vector<StackGroup> groups;
  std::map<std::string_view, std::size_t> index_of;
  StackGroup unasked{{}, {}, "not asked, since the job is large"};
  int next_rank = 0;
  for (const Answer& answer : answers) {
    const auto [entry, is_new] = index_of.try_emplace(answer.payload, groups.size());
    if (is_new) groups.push_back(group_with_stack(answer.payload));
    add_ranks(groups[entry->second], answer.rank, answer.rank);
    add_ranks(unasked, std::exchange(next_rank, answer.rank + 1), answer.rank - 1);
  }
  add_ranks(unasked, next_rank, ranks - 1);
  if (!unasked.rank_ranges.empty()) groups.push_back(std::move(unasked));
  merge_surplus_groups(groups, named);
  std::ranges::sort(groups, {}, [](const StackGroup& group) {
    return std::pair(size_of(group), group.rank_ranges.front());
  });
  return groups;
}

}  // namespace rankbar::detail
