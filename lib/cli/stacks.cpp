#include "cli/stacks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "cli/ask_ranks.hpp"
#include "cli/outside_stacks.hpp"
#include "output/stack_text.hpp"
#include "stacks/rank_stack.hpp"
#include "status/stack_groups.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

using namespace detail;

struct RunStacks {
  Run run;
  std::vector<RankState> ranks;
  Problems problems;
};

/// A program that uses rankbar itself, under `rankbar run`, is two runs of the same processes. The
/// program knows its Python frames, and only the parent answers for a program that is stopped.
void join_stacks_of_parents_and_programs(std::vector<RunStacks>& runs) {
  const auto is_same_process = [](const RankState& one, const RankState& other) {
    return one.pid == other.pid || one.pid == 0 || other.pid == 0;
  };
  if (runs.size() != 2 || !std::ranges::equal(runs[0].ranks, runs[1].ranks, is_same_process))
    return;
  // A parent's answer has its program's pid, and its Status has its own.
  if (runs[0].ranks.at(0).pid != runs[0].run.status.pid && runs[0].ranks[0].pid != 0)
    std::swap(runs[0], runs[1]);
  for (std::size_t i = 0; i < runs[0].ranks.size(); ++i) {
    RankState& own = runs[0].ranks[i];
    const RankState& parents = runs[1].ranks[i];
    if (!own.stack || (own.stack->frames.empty() && parents.stack)) own = parents;
  }
  runs.pop_back();
}

}  // namespace

int stacks(const std::string& target, bool force) {
  if (names_a_file(target) && !holds_statuses(target)) return stacks_of_log(target, force);
  Target job(target);
  const Status status = job.read_or_throw();
  if (job.outside()) return stacks_from_outside(job, force);
  std::vector<int> named;
  for (const Alert& alert : status.alerts)
    named.insert(named.end(), alert.ranks.begin(), alert.ranks.end());
  Question question{Request::make(RequestKind::stacks, force ? 1 : 0)};
  for (const int rank : named) question.ranks.push_back({rank});

  Problems problems;
  std::vector<std::future<RunStacks>> asking;
  for (const Run& run : runs_to_ask(job, status, "stacks", problems)) {
    asking.push_back(std::async(std::launch::async, [run, question] {
      RunStacks asked{run, {}, {}};
      asked.ranks = ask_ranks(run, question, asked.problems);
      return asked;
    }));
  }
  std::vector<RunStacks> runs;
  for (std::future<RunStacks>& each : asking)
    problems.merge(runs.emplace_back(each.get()).problems);
  join_stacks_of_parents_and_programs(runs);
  bool any_answered = false;
  for (const auto& [run, ranks, told] : runs) {
    if (runs.size() > 1)
      fmt::print("{}:\n", run.status.name.empty() ? "(no name)" : printable(run.status.name));
    for (const std::string& line : stack_lines(group_stacks(ranks, named)))
      fmt::print("{}\n", line.substr(2));
    any_answered = any_answered || std::ranges::any_of(ranks, &RankState::has_answered);
  }
  Problems told;
  tell(problems, told);
  return any_answered ? 0 : 1;
}

}  // namespace rankbar::cli
