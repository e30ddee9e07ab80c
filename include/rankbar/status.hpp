#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "rankbar/abi.hpp"
#include "rankbar/api.hpp"
#include "rankbar/options.hpp"

namespace rankbar {

// docs/output.md explains every field. Times are seconds; an empty optional means unknown.

enum class State { running, idle, done, failed, stale, stopped };

struct CounterStatus {
  std::int64_t count = 0;
  std::optional<double> rate;
};

/// The pass before a bar's latest, once every rank that ran it has ended it.
struct PassSummary {
  std::int64_t pass = 0;
  std::int64_t count = 0;
  double elapsed = 0;
};

/// One rank's count and total, in a bar whose ranks all have that total and move together.
struct RankProgress {
  std::int64_t count = 0;
  std::int64_t total = 0;
};

/// The iterations inside a solver's present step.
struct InnerStatus {
  std::int64_t count = 0;
  std::optional<double> residual;
  std::optional<double> target;
  std::optional<std::int64_t> limit;
};

struct BarStatus {
  std::string name;
  std::int64_t pass = 0;
  State state = State::running;
  std::string unit;
  int ranks = 0;  ///< Ranks that have opened this pass: the numbers cover these.
  std::int64_t count = 0;
  std::optional<std::int64_t> total;
  bool estimated = false;  ///< Whether `total` is, in whole or in part, an estimate.
  std::optional<double> rate;
  std::optional<double> eta;
  std::optional<double> eta_low;
  std::optional<double> eta_high;
  std::map<std::string, CounterStatus> counters;
  std::map<std::string, double> gauges;
  Work work = Work::shard;
  int finished = 0;  ///< Ranks that have finished or failed this pass.
  double elapsed = 0;
  std::optional<PassSummary> previous;
  std::string label;  ///< Shown in place of the name, if not empty. See Bar::set_label.
  std::optional<double> fraction;  ///< How much is done, from 0 to 1, by the total or the source.
  std::optional<double> quiet;     ///< Time since it last advanced.
  std::optional<RankProgress> per_rank;
  int divisor = 0;  ///< 1000 or 1024 if counts are always to be written with prefixes, as in 2.5M.
  std::string unknown_state;  ///< As Status::unknown_state.
  bool remembered = false;    ///< Whether `eta`, or an estimated `total`, uses an earlier run.
  bool printed = false;       ///< Whether the count is the last that a wrapped program has printed.

  // Of a pass that ends when its residual falls to the target, or its count reaches the limit.
  std::optional<double> residual;
  std::optional<double> target;
  std::optional<std::int64_t> limit;
  std::optional<bool> converged;         ///< Empty until the pass ends.
  std::optional<double> at_most;         ///< The time left if it runs to its limit.
  std::optional<std::int64_t> flat_for;  ///< Steps for which the residual has not fallen, if many.
  std::optional<InnerStatus> inner;

  std::string guessed;  ///< The pattern that rankbar has guessed for an unknown program's log.
};

struct StackFrame {
  std::string function;  ///< Without a name, the file of its code and the offset: "app+0x1f40".
  std::string file;      ///< Of its source, without the folder. Empty if unknown.
  int line = 0;          ///< Zero if unknown.
};

/// Ranks that have the same call stack.
struct StackGroup {
  std::vector<std::pair<int, int>> rank_ranges;  ///< The first and last rank of each.
  std::vector<StackFrame> frames;                ///< The innermost comes first.
  std::string note;                              ///< Says what is missing, and why.
};

struct Alert {
  /// "slow", "stalled", "silent", "ran_out", "overrun", "time_limit", "failed", "quiet" or
  /// "diverged".
  std::string kind;
  std::vector<int> ranks;
  std::vector<std::string> hosts;
  std::string text;
  std::int64_t id = 0;  ///< Stays the same while the alert lasts, though its text may change.
  /// Of "stalled" and "silent", as it was raised. The smallest group comes first.
  std::vector<StackGroup> stacks = {};
};

/// One hardware reading, over the ranks that have it. See docs/stuck-or-slow.md.
struct Reading {
  double min = 0;
  double mean = 0;
  double max = 0;
  int min_rank = 0;
  int max_rank = 0;
  int ranks = 0;  ///< The numbers cover these.
};

/// Which task of a SLURM job array a job is.
struct ArrayTask {
  std::int64_t array = 0;  ///< The array's job id.
  std::int64_t id = 0;
  std::int64_t tasks = 0;
  std::int64_t attempt = 0;  ///< Times it has been requeued.
};

/// A job array's tasks by state. A stale task was killed, or its updates no longer arrive.
struct TaskCounts {
  int done = 0;
  int failed = 0;
  int stale = 0;
  int running = 0;
  int not_started = 0;
  int stopped = 0;
};

/// The allocations or launches that one piece of work has had under one job name.
struct Attempts {
  int count = 1;  ///< The latest included.
  double elapsed = 0;
  std::optional<int> more;  ///< Further allocations that it is expected to need.
};

/// The run of the same program that a job's ETA comes from.
struct EarlierRun {
  double time = 0;  ///< When it ended, since the Unix epoch.
  double elapsed = 0;
  bool same_arguments = true;
};

/// One run of a program in a job's script.
struct Step {
  std::string name;
  State state = State::running;
  std::optional<int> exit_code;
  double elapsed = 0;
};

/// A rank that others have waited for.
struct Straggler {
  int rank = 0;
  std::string host;
  double core_seconds = 0;
};

struct Loss {
  double core_seconds = 0;
  std::vector<Straggler> ranks;         ///< At most four, the costliest first.
  std::map<std::string, double> hosts;  ///< Core-seconds behind all ranks of each; at most four.
};

/// A run's time so far, in parts that add up to its `elapsed`.
struct Course {
  double start_up = 0;         ///< Until the first step has ended.
  double steps = 0;            ///< From then to the last step, less the other parts.
  std::optional<double> data;  ///< Waiting for a loader.
  std::optional<double> checkpoints;
  double hangs = 0;
  double suspended = 0;  ///< As by SIGSTOP or `scontrol suspend`.
  double ending = 0;     ///< Since the last step.

  double before_joining = 0;  ///< How long rank 0 had run by then. It is not in `elapsed`.
  std::optional<double> steps_since_checkpoint;  ///< The part of `steps` after the last one.
  std::string bar;               ///< The one that has run longest, if it has had only one pass.
  std::int64_t first_count = 0;  ///< At which that bar began.
};

/// Where a job's time has gone so far. See docs/output.md.
struct TimeUse {
  std::int64_t cores = 0;                ///< Of all ranks.
  std::optional<double> before;          ///< Time of the allocation before the ranks joined.
  std::map<std::string, double> bars;    ///< Seconds in all passes of each.
  std::map<std::string, double> phases;  ///< Seconds, as the mean over the ranks.
  /// "waiting", "finished_early" and "stalled". One that was not measured is left out.
  std::map<std::string, Loss> losses;
  /// For up to 32 equal bands of ranks: the slowest one's recent time for its work, divided by
  /// that of the median band.
  std::vector<std::optional<double>> slowness;
  std::optional<double> waiting_share;  ///< Of recent time, as the mean over the ranks.
  std::optional<int> slowest_rank;      ///< If one stands out.
  std::optional<Course> course;
};

/// One rank's latest view of the job. It differs between ranks: never branch into a collective on
/// it.
struct RANKBAR_STD_ABI Status {
  int schema = 1;
  double time = 0;  ///< Since the Unix epoch.
  double elapsed = 0;
  double age = 0;  ///< How old the numbers are.
  State state = State::running;
  int ranks = 0;
  std::optional<double> time_left;
  std::vector<BarStatus> bars;
  std::vector<Alert> alerts;
  std::map<std::string, Reading> hardware;
  std::string name;   ///< Settings::name.
  std::string job;    ///< The id that `rankbar status` takes.
  double period = 0;  ///< While the job runs, its status files are rewritten at least this often.
  std::optional<ArrayTask> task;
  std::optional<TaskCounts> tasks;  ///< Only in the `rankbar` command's view of a whole array.
  std::string host;                 ///< Of the process that made this Status.
  int pid = 0;
  std::string allocation;    ///< SLURM's id of the job or array task; empty outside SLURM.
  std::int64_t attempt = 0;  ///< Times that SLURM has requeued it.
  /// Only in the `rankbar` command: a state that a later release wrote. `state` is then `idle`.
  std::string unknown_state;
  /// Under `rankbar run`: that of the first rank to fail, or 0 once all have ended well.
  /// Also 124 in any job that RANKBAR_ABORT_AFTER has ended.
  std::optional<int> exit_code;
  std::vector<std::int64_t> failed_tasks;  ///< With `tasks`: the ids of those that have failed.
  std::vector<std::int64_t> stale_tasks;
  std::vector<std::int64_t> stopped_tasks;
  /// Until the time limit makes should_stop turn true, if the program calls that.
  std::optional<double> time_to_stop;
  std::optional<Attempts> attempts;  ///< Only in the `rankbar` command's view of a job.
  std::vector<Step> steps;           ///< Likewise: the runs of its latest attempt, in order.
  std::string cause;                 ///< Likewise: what has ended or suspended it from outside.
  std::string program;               ///< Under `rankbar run`, or read from a log: its name.
  std::string read_from;  ///< The log of a job that does not use rankbar. Its `ranks` is then 0.
  std::string sibling;    ///< The log of a finished run like it, which the ETA draws on.
  std::string script;  ///< Under `rankbar run`: the same for the runs that one script has started.
  int omitted_bars = 0;  ///< In the files of a running job: old bars that are done and left out.

  // The rest is known only to rank 0.
  std::optional<double> eta;  ///< Of the whole job, which takes an earlier run.
  std::optional<double> eta_low;
  std::optional<double> eta_high;
  std::optional<EarlierRun> earlier_run;  ///< While the job agrees with it.
  std::optional<TimeUse> time_use;
};

/// One line of JSON, as in the status and history files.
RANKBAR_API std::string to_json(const Status& status);

}  // namespace rankbar
