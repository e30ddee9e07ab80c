#include "cli/status.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "alerts/time_limit.hpp"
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

/// Whether SLURM may know more than the job has written.
bool is_worth_asking_slurm(const Status& status) {
  return !status.allocation.empty() && (is_last(status) || status.age > 2 * status.period + 1);
}

/// A job cannot tell that it is suspended, nor why it was ended. A suspended one reads as running.
void add_cause(Status& status, const SlurmJob& job) {
  const std::map<std::string_view, std::string_view> causes{
      {"TIMEOUT", time_limit_cause},
      {"DEADLINE", "ended by SLURM at its deadline"},
      {"CANCELLED", "cancelled in SLURM"},
      {"PREEMPTED", "preempted by SLURM"},
      {"NODE_FAIL", "one of its nodes failed"},
      {"OUT_OF_MEMORY", "out of memory"}};
  const bool is_unheard =
      status.state == State::running ||
      (status.state == State::stale && status.age > freshness_timeout(status.period));
  if (job.is_suspended() && is_unheard) {
    keep_running(status);
    drop_etas(status);
    drop_rates(status.bars);
    status.time_left = status.time_to_stop = std::nullopt;
    status.cause = suspended_cause;
  } else if (const auto cause = causes.find(job.state);
             cause != causes.end() && status.state != State::done && !status.tasks) {
    if (status.state != State::stopped) status.state = State::failed;
    mark_stale(status);
    status.time_left = status.time_to_stop = std::nullopt;
    status.cause = cause->second;
  }
}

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
  if (!eta) return left + "; with no ETA there is no telling whether that is enough";
  const double usable = status.time_to_stop.value_or(*status.time_left);
  if (eta->high <= usable && status.earlier_run && !status.earlier_run->same_arguments)
    return left +
           "; the only earlier run had other arguments, so it cannot say how much work is to come";
  if (eta->high <= usable)
    return left +
           (status.eta ? ": enough, going by an earlier run" : ": enough for what is running");
  return left + (eta->low > usable ? ": not enough" : ": a close call");
}

/// For `--check`.
int exit_code_for(const Status& status) {
  if (status.state == State::done) return 0;
  if (status.state == State::stopped) return 4;
  if (is_last(status) || status.exit_code > 0 || !status.unknown_state.empty()) return 6;
  return stall_of(status) != nullptr ? 5 : 3;
}

void print_report(const Status& status, const std::string& allocation) {
  const auto print = [](const std::string& line) {
    if (!line.empty()) fmt::print("{}\n", line);
  };
  print(joined({job_id_text(status),
                joined({job_text(status), standstill_text(status), age_text(status)}, ", ")},
               ": "));
  print(tasks_text(status));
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

std::string summary_of(const Status& status) {
  const BarStatus* bar = last_to_end(status.bars);
  const auto running = std::ranges::find(status.bars, State::running, &BarStatus::state);
  if (bar == nullptr && running != status.bars.end()) bar = &*running;
  if (bar == nullptr && !status.bars.empty()) bar = &status.bars.back();
  std::string end = joined(
      {status.cause == suspended_cause ? "" : printable(status.cause), failed_steps_text(status)},
      ", ");
  if (bar == nullptr) return end;
  const std::string eta = EtaWriter().write(*bar).figure;
  std::string trouble = standstill_text(status);
  if (const Alert* stall = stall_of(status); stall != nullptr && trouble.empty())
    trouble = printable(stall->text);
  return joined({joined({title_of(*bar), ended_short(*bar) ? state_text(*bar) + " at" : "",
                         percent_of(*bar), count_text(*bar, Digits::brief), printable(bar->unit),
                         eta.empty() ? "" : "ETA " + eta},
                        " "),
                 trouble, end},
                ", ");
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
  Target job(target);
  Status status = job.read_or_throw();
  const auto runs = options.ranks ? ranks_of(job, status) : std::vector<RunRanks>{};
  if (!runs.empty()) status = job.read_or_throw();  // asking takes time
  const std::optional<SlurmJob> in_slurm =
      is_worth_asking_slurm(status) && !(options.as_json && status.state == State::done)
          ? ask_slurm(status.allocation, copy_of_environment(), 3)
          : std::nullopt;
  if (in_slurm) add_cause(status, *in_slurm);
  if (options.as_json)
    fmt::print("{}\n", options.ranks ? json_with_ranks(status, runs) : to_json(status));
  const int code = options.check ? exit_code_for(status) : 0;
  if (options.as_json) return code;
  print_report(status, allocation_text(status, in_slurm));
  for (const RunRanks& run : runs) {
    const bool titled = runs.size() > 1 && !run.name.empty();
    fmt::print("\n{}{}", titled ? printable(run.name) + ":\n" : "",
               rank_table(run.ranks, status.alerts));
  }
  return code;
}

int list_jobs(bool as_json) {
  constexpr std::size_t most = 20;
  const fs::path root = shared_directory();
  std::vector<std::pair<double, fs::path>> jobs;
  for (const fs::path& job : entries_of(root)) {
    if (job.extension() != job_suffix) continue;
    double newest = 0;
    for (const fs::path& run : entries_of(job)) newest = std::max(newest, modified_at(run));
    jobs.emplace_back(newest, job);
  }
  std::ranges::sort(jobs, std::greater{});
  jobs.resize(std::min(jobs.size(), most));
  if (jobs.empty())
    fmt::print(stderr, "rankbar: no job has reported in {}\n", in_quotes(root.native()));

  const double now = time_in(root);
  constexpr std::string_view row = "{:<20} {:<9} {:>8}  {}\n";
  if (!as_json && !jobs.empty()) fmt::print(row, "JOB", "STATE", "UPDATED", "PROGRESS");
  Problems problems;
  std::optional<std::map<std::string, SlurmJob>> in_slurm;
  for (const auto& [updated, job] : jobs) {
    std::vector<Run> runs;
    try {
      runs = read_runs(job, now, problems);
    } catch (const TransientError& error) {
      problems.insert(error.what());
    }
    if (runs.empty()) continue;
    Status status = overview_of(std::move(runs));
    if (status.job.empty()) status.job = job.stem();
    if (is_worth_asking_slurm(status) && status.state != State::done) {
      if (!in_slurm) in_slurm = own_slurm_jobs(copy_of_environment(), 3);
      if (in_slurm->contains(status.allocation)) add_cause(status, in_slurm->at(status.allocation));
    }
    if (as_json) {
      fmt::print("{}\n", to_json(status));
    } else {
      fmt::print(row, printable(status.job), state_text(status), duration_text(now - updated),
                 summary_of(status));
    }
  }
  Problems told;
  tell(problems, told);
  return 0;
}

}  // namespace rankbar::cli
