#include "cli/status.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "alerts/time_limit.hpp"
#include "cli/job_list.hpp"
#include "cli/rank_table.hpp"
#include "cli/target.hpp"
#include "launch/slurm.hpp"
#include "os/format.hpp"
#include "output/output.hpp"
#include "output/phrases.hpp"
#include "output/stack_text.hpp"
#include "record/freshness.hpp"
#include "runs/folders.hpp"
#include "status/overview.hpp"
#include "status/validity.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

namespace fs = std::filesystem;
using namespace detail;

/// rankbar sees only the steps that use it.
std::string allocation_text(const Status& status, const std::optional<SlurmJob>& job) {
  if (!job || !job->is_alive() || job->state == "COMPLETING" ||
      (!is_last(status) && !job->is_suspended()))
    return "";
  return format_text("the allocation {} {}", printable(status.allocation),
                     job->is_suspended() ? "is suspended" : "lives on, so more steps may follow");
}

/// The answer to "will you finish in time?"
std::string verdict_of(const Status& status) {
  if (!status.time_left) return "";
  std::string left = format_text("time limit in {}", duration_text(*status.time_left));
  if (status.time_to_stop) left += ", and it stops in " + duration_text(*status.time_to_stop);
  const auto eta = longest_eta(status);
  if (stall_of(status) != nullptr || status.exit_code > 0) return left;
  const auto within_limit = [&](const BarStatus& bar) {
    return bar.state != State::running || (bar.at_most && bar.at_most < status.time_left);
  };
  const auto has_limit = [](const BarStatus& bar) { return bar.at_most.has_value(); };
  if (std::ranges::any_of(status.bars, has_limit) && std::ranges::all_of(status.bars, within_limit))
    return left + ": enough, even if it runs to its limit on steps";
  if (!eta) return left + "; with no ETA there is no telling whether that is enough";
  const double usable = status.time_to_stop.value_or(*status.time_left);
  if (eta->high <= usable && status.earlier_run && !status.earlier_run->same_arguments)
    return left +
           "; the only earlier run had other arguments, so it cannot say how much work is to come";
  if (eta->high <= usable)
    return left + (status.eta ? (status.earlier_run ? ": enough, going by an earlier run"
                                                    : ": enough for all epochs")
                              : ": enough for what is running");
  if (eta->low > usable) return left + ": not enough";
  return left + (eta->expected > 1.5 * usable ? ": probably not enough" : ": a close call");
}

/// For `--check`.
int exit_code_for(const Status& status) {
  if (has_diverged(status)) return 6;
  if (status.state == State::done) return 0;
  if (status.state == State::stopped) return 4;
  if (is_last(status) || status.exit_code > 0 || !status.unknown_state.empty()) return 6;
  return stall_of(status) != nullptr ? 5 : 3;
}

/// For a job that does not use rankbar.
std::string source_text(const Status& status) {
  if (!is_seen_from_outside(status) || status.state == State::idle) return "";
  if (status.read_from.empty())
    return "no log of its own shows any progress; --match takes a pattern for its lines";
  return format_text(
      "read from {}{}{}", in_quotes(status.read_from),
      status.sibling.empty() ? "" : ", and compared with " + in_quotes(status.sibling),
      status.bars.empty() && !is_last(status)
          ? ", in which " + printable(status.program) + " has yet to print a step"
          : "");
}

void print_report(const Status& status, const std::string& allocation) {
  const auto print = [](const std::string& line) {
    if (!line.empty()) fmt::print("{}\n", line);
  };
  print(joined({job_id_text(status),
                joined({job_text(status), standstill_text(status), age_text(status)}, ", ")},
               ": "));
  print(tasks_text(status));
  print(source_text(status));
  if (!status.failed_tasks.empty())
    print("failed tasks: --array=" + ranges_text(status.failed_tasks));
  if (!status.stale_tasks.empty()) print("stale tasks: --array=" + ranges_text(status.stale_tasks));
  if (!status.stopped_tasks.empty())
    print("stopped tasks: --array=" + ranges_text(status.stopped_tasks));
  const std::vector<EtaText> etas = EtaWriters().write(status.bars);
  for (std::size_t i = 0; i < etas.size(); ++i) {
    const BarStatus& bar = status.bars[i];
    print(bar.state == State::running ? progress_text(bar, etas[i], status)
                                      : end_text(bar, status));
  }
  for (std::size_t i = 0; i < status.steps.size() && status.steps.size() > 1; ++i)
    print(step_text(status.steps[i], i + 1));
  print(earlier_run_text(status, EtaWriter().write_job(status)));
  print(attempts_text(status));
  print(allocation);
  print(verdict_of(status));
  for (const Alert& alert : status.alerts) {
    print(printable(alert.kind + ": " + alert.text));
    std::ranges::for_each(stack_lines(alert.stacks), print);
  }
}

std::vector<RunRanks> ranks_of(const Target& job, const Status& status) {
  Problems problems;
  const std::vector<Run> runs = runs_to_ask(job, status, "--ranks", problems);
  std::vector<RunRanks> asked;
  asked.reserve(runs.size());
  for (const Run& run : runs)
    asked.push_back(
        {run.status.name, ask_ranks(run, {Request::make(RequestKind::rows)}, problems)});
  join_rows_of_parents_and_programs(asked);
  Problems told;
  tell(problems, told);
  return asked;
}

}  // namespace

int status(const std::string& target, const StatusOptions& options) {
  Target job(target, options.reading);
  const bool is_array = job.is_outside_array();
  if (is_array && !options.as_json) return list_jobs({false, target, options.reading});
  Status status = is_array ? job.read_outside_array() : job.read_or_throw();
  const auto runs = options.ranks ? ranks_of(job, status) : std::vector<RunRanks>{};
  if (!runs.empty()) status = job.read_or_throw();  // asking takes time
  const std::optional<SlurmJob> in_slurm =
      is_worth_asking_slurm(status) && !(options.as_json && status.state == State::done)
          ? ask_slurm(status.allocation, copy_of_environment(), 3)
          : std::nullopt;
  if (in_slurm) add_cause(status, *in_slurm);
  if (const auto later = in_slurm && in_slurm->is_alive() && is_last(status)
                             ? job.read_later_step(status)
                             : std::nullopt)
    status = *later;
  if (options.as_json)
    fmt::print("{}\n", options.ranks ? json_with_ranks(status, runs) : to_json(status));
  const int code = options.check ? exit_code_for(status) : 0;
  if (options.as_json) return code;
  print_report(status, allocation_text(status, in_slurm));
  if (const LogFile* log = job.outside() ? job.outside()->open.log : nullptr;
      log != nullptr && log->guess()) {
    fmt::print("this is a guess, which {} would pin\n",
               printable(options_that_pin(log->guess()->pattern, log->progress().end,
                                          log->guess()->is_time)));
  }
  for (const RunRanks& run : runs) {
    const bool titled = runs.size() > 1 && !run.name.empty();
    fmt::print("\n{}{}", titled ? printable(run.name) + ":\n" : "",
               rank_table(run.ranks, status.alerts));
  }
  return code;
}

}  // namespace rankbar::cli
