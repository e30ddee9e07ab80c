#include "cli/outside_stacks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <set>

#include "alerts/verdict.hpp"
#include "cli/on_nodes.hpp"
#include "cli/run/run.hpp"
#include "os/format.hpp"
#include "os/mappings.hpp"
#include "os/process.hpp"
#include "os/processes.hpp"
#include "output/stack_text.hpp"
#include "outside/host_processes.hpp"
#include "stacks/stack_taker.hpp"
#include "status/stack_groups.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {

namespace {

using namespace detail;

/// One stack is one moment, so a rank is named only if it stands out in all of them.
constexpr std::size_t looks = 3;

bool has_gpu_driver(pid_t process) try {
  return std::ranges::any_of(mappings_of(process), [](const Mapping& each) {
    return each.file.starts_with("/dev/nvidia") || each.file.starts_with("/dev/kfd") ||
           each.file.starts_with("/dev/dri/");
  });
} catch (const std::system_error&) {
  return true;
}

/// What the stack shows of a rank's part in torch's collectives. On a GPU those are only queued, so
/// a rank may wait for them anywhere.
RankRow row_by_stack(const RankStack& stack, pid_t process) {
  RankRow row;
  row.torch = {.has_one_group = false,
               .may_wait_unseen = !stack.is_whole() || has_gpu_driver(process)};
  if (!is_in_torch_call(stack)) return row;
  const auto called = std::ranges::find_if(stack.frames, [](const StackFrame& frame) {
    return frame.file.ends_with(".py") && !frame.function.starts_with('_');
  });
  row.wait_call = called != stack.frames.end() && !called->function.starts_with('<')
                      ? called->function
                      : stack.frames[0].function;
  return row;
}

RankState look_at(const RankProcess& one, bool force) {
  const StackTaker taker(
      one.process, [] { return RankbarPage{}; }, install_prefix());
  const RankStack stack = taker.take(force ? MayStop::yes : MayStop::no);
  return {.rank = one.rank,
          .host = variable("SLURMD_NODENAME").value_or(host_name()),
          .pid = one.process,
          .row = row_by_stack(stack, one.process),
          .has_answered = true,
          .is_asked_for_stack = true,
          .stack = stack};
}

/// Each rank appears once for each look.
std::vector<RankState> looks_at(const std::vector<RankProcess>& ranks, bool force) {
  constexpr std::size_t at_once = 8;
  std::vector<RankState> states;
  for (std::size_t look = 0; look < looks && !ranks.empty(); ++look) {
    if (look > 0) Wakeup().sleep(0.5);
    for (std::size_t first = 0; first < ranks.size(); first += at_once) {
      std::vector<std::future<RankState>> taking;
      for (std::size_t i = first; i < std::min(ranks.size(), first + at_once); ++i)
        taking.push_back(std::async(std::launch::async, look_at, ranks[i], force));
      for (std::future<RankState>& each : taking) states.push_back(each.get());
    }
  }
  // Ranks that no host shows must not be overlooked.
  for (const char* name :
       {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const auto size = ranks.empty() ? std::nullopt : variable_of(ranks[0].process, name);
    if (size) states.push_back({.rank = std::atoi(size->c_str()) - 1});
    if (size) break;
  }
  return states;
}

std::string verdict_text(const std::array<std::vector<RankState>, looks>& surveys) {
  RankLocations locations;
  for (const RankState& rank : surveys[0]) locations.set(rank.rank, rank.host, rank.pid);
  const Verdict first = verdict_of(surveys[0], locations);
  if (!std::ranges::all_of(surveys, [&](const auto& ranks) {
        return verdict_of(ranks, locations).text == first.text;
      }))
    return format_text(
        "The ranks have moved between {} looks, so nothing shows that one holds up the others.",
        looks);
  if (!first.text.starts_with(". "))
    return "The stacks do not show that any rank holds up the others.";
  return format_text("In each of {} looks: {}", looks, first.text.substr(2));
}

/// Returns the exit code.
int print_stacks(const std::vector<RankState>& ranks) {
  for (const std::string& line : stack_lines(group_stacks(ranks, {})))
    fmt::print("{}\n", line.substr(2));
  const auto is_forbidden = [](const RankState& rank) {
    return rank.stack && rank.stack->note.find("may not be read") != std::string::npos;
  };
  if (std::ranges::any_of(ranks, is_forbidden)) {
    say("the system forbids reading these processes; that needs their own user and "
        "kernel.yama.ptrace_scope=0, "
        "or a job that was started under `rankbar run`");
  }
  return std::ranges::any_of(
             ranks, [](const RankState& rank) { return rank.stack && !rank.stack->frames.empty(); })
             ? 0
             : 1;
}

std::vector<RankState> states_of_writers(const std::filesystem::path& log, bool force) {
  std::error_code ignored;
  std::set<pid_t> processes;
  for (const pid_t writer : make_shelf({}).writers_of(weakly_canonical(log, ignored))) {
    for (const pid_t process : process_tree(writer)) processes.insert(process);
  }
  if (processes.empty())
    throw std::runtime_error(
        "no process of yours on this host writes to that log; give the job's id, or --pid");
  return looks_at(ranks_among({processes.begin(), processes.end()}), force);
}

std::vector<RankState> states_of_job(const Target& job, bool force) {
  if (job.in_slurm().empty())
    return states_of_writers(job.outside() ? job.outside()->status.read_from : "", force);
  const QueuedJob& queued = job.in_slurm()[0];
  if (queued.slurm.state != "RUNNING")
    throw std::runtime_error("the job is not running, so it has no stacks");
  Strings arguments{"stacks", "--on-node", queued.number};
  if (force) arguments.emplace_back("--force");
  std::vector<RankState> states;
  for (const std::string& answer : answers_of_nodes(queued, arguments))
    std::ranges::move(decode_rank_states(answer), std::back_inserter(states));
  return states;
}

/// Returns the exit code.
int print_stacks_and_verdict(std::vector<RankState> states) {
  std::array<std::vector<RankState>, looks> surveys;
  std::map<int, std::size_t> seen;  // steps that run side by side each have a rank 0; one is shown
  for (RankState& state : states) {
    if (state.rank < 0 || state.rank >= limits::ranks) continue;
    const auto rank = static_cast<std::size_t>(state.rank);
    for (std::vector<RankState>& ranks : surveys) ranks.resize(std::max(ranks.size(), rank + 1));
    if (state.has_answered && seen[state.rank] < looks)
      surveys.at(seen[state.rank]++)[rank] = std::move(state);
  }
  if (seen.empty())
    throw std::runtime_error("no program runs in the job at the moment, only shells and launchers");
  for (std::vector<RankState>& ranks : surveys) {
    const bool uses_torch = std::ranges::any_of(
        ranks, [](const RankState& rank) { return rank.stack && is_in_torch_call(*rank.stack); });
    for (int number = 0; RankState & rank : ranks) {
      rank.rank = number++;
      if (rank.row && !uses_torch) rank.row->torch.reset();
    }
  }
  const int code = print_stacks(surveys.back());
  if (code == 0 && surveys[0].size() > 1) fmt::print("{}\n", printable(verdict_text(surveys)));
  return code;
}

}  // namespace

int stacks_of_process(pid_t process, bool force) {
  if (!is_alive(process))
    throw std::runtime_error(format_text("there is no process {} on this host", process));
  return print_stacks({look_at({0, process}, force)});
}

int stacks_on_node(const std::string& job, bool force) {
  print_answer(encode(looks_at(ranks_among(processes_of_job(job)), force)));
  return 0;
}

int stacks_of_log(const std::filesystem::path& log, bool force) {
  return print_stacks_and_verdict(states_of_writers(log, force));
}

int stacks_from_outside(const Target& job, bool force) {
  return print_stacks_and_verdict(states_of_job(job, force));
}

}  // namespace rankbar::cli
