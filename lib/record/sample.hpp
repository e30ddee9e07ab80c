#pragma once

// A reading of one rank's counters, which is the input of the meters. Times are seconds since the
// rank joined.

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "rankbar/options.hpp"
#include "record/convergence.hpp"
#include "record/fault_record.hpp"
#include "record/fields.hpp"
#include "record/label.hpp"
#include "record/program_record.hpp"
#include "record/stop_record.hpp"

namespace rankbar::detail {

struct MetricSample {
  Key key = 0;
  bool is_counter = true;
  Count count = 0;
  std::optional<double> gauge = std::nullopt;
};

/// A pause that the program says it will make after every `period` steps, such as an evaluation.
struct PlannedPause {
  double period = 0;  // 0 for none
  // How many steps' time it may take, until one has been measured.
  double likely_steps = 0;
  double most_steps = 0;
};
using PausePlan = std::array<PlannedPause, 2>;

/// Whether a rank wants a bar shown. Among the ranks, the last of these wins.
enum class Shown { no, yes, on_no_rank };

struct PassSample {
  Count pass = 1;
  Work work = Work::shard;
  Key unit = 0;
  std::optional<Count> total = std::nullopt;
  std::optional<double> source = std::nullopt;
  Count initial = 0;
  Count added = 0;  // without `initial`
  double covered = 0;
  double opened_at = 0;
  std::optional<double> ended_at = std::nullopt;
  bool failed = false;
  std::vector<MetricSample> metrics = {};
  /// Calls of `cover_to`, whether or not they moved the position.
  std::uint64_t positions_given = 0;
  /// The count and the total are rounded, and `covered` and `source` are their exact values.
  bool fractional = false;

  /// The positions are read from a program's output. So the first says where it resumed, and the
  /// pass before says nothing about this one's length.
  bool is_printed = false;

  bool has_stepped = false;   // before its first look, so `initial` includes its first step
  bool is_replayed = false;   // from a log, whose times are those of the work and not of a buffer
  bool stopped = false;       // it has ended as work that is meant to be resumed
  bool asks_to_stop = false;  // the program has called should_stop on it
  SolverState solver = {};
  PausePlan planned_pauses = {};

  Shown shown = Shown::yes;
  /// It was opened as a shard, but the rank is seen to take its steps together with the others.
  bool is_in_step = false;
  /// The program does not count it: rankbar follows its optimiser or its output. So the program
  /// may have gone on to other work while it stands still.
  bool is_observed = false;

  /// This rank's count. A queue's `initial` is the whole job's, and is added after the merge.
  Count count() const { return work == Work::queue ? added : saturating_add(initial, added); }
};

struct BarSample {
  Key key = 0;
  double first_opened = 0;
  PassSample latest;
  /// The pass that this rank ran before, however short it was.
  std::optional<PassSample> previous = std::nullopt;
};

/// What is known of a rank's collectives in torch.
struct TorchSample {
  /// All its collectives have been on one group of all ranks, so their number compares with
  /// others'.
  bool has_one_group = true;
  /// Its collectives are only queued, as on a GPU, so what counts as waiting includes its own work.
  bool is_queueing = false;
  /// It is in no call, but may be waiting for its GPU, and that for a collective.
  bool may_wait_unseen = false;
  /// After which torch ends a wait in the groups that the rank has used last.
  std::optional<double> timeout = std::nullopt;
};

/// Seconds since joining in which a trainer's thread was seen to wait for data, or to save.
struct TrainerTimes {
  double data = 0;
  double checkpoints = 0;
};

/// What a rank does in MPI, or in torch's collectives. Calls are numbered as in preload/calls.hpp.
struct WaitSample {
  std::uint32_t call = 0;       // that it is inside; 0 for none
  std::uint32_t last_poll = 0;  // the last test or probe
  std::uint64_t completed = 0;  // communications so far
  std::uint64_t polls = 0;      // tests that failed, and probes, so far
  /// Checks of the rank since the last sample, and how many of them found it waiting.
  double checks = 1;
  double waited = 0;
  std::optional<TorchSample> torch = std::nullopt;  // `completed` then has those issued
  /// Tells the places apart from which `call` is made. It is the same in all processes of a
  /// program.
  std::uint32_t call_site = 0;
};

/// What `rankbar run` sees of its program.
struct ProgramSample {
  bool prints_progress = false;  // so a lack of new lines may be a stall
  double idle_for = 0;           // since it last printed a position, computed or moved data
  std::optional<double> stopped_for = std::nullopt;
  std::optional<ProgramExit> exit = std::nullopt;
  std::string name = {};  // if it was recognised only by what it prints
};

struct RankSample {
  double time = 0;
  /// The running bars, and those that ended since the last sample.
  std::vector<BarSample> bars = {};
  /// Every phase entered so far, in order; empty until the rank uses phases.
  std::vector<Key> phases = {};
  std::size_t phase = 0;  // index of the current phase
  bool closed = false;
  bool failed = false;
  /// Names that no earlier sample had.
  std::vector<std::pair<Key, Label>> labels = {};
  /// False for a sample taken for a round, whose timing may depend on the application's calls.
  bool at_random = true;
  /// Seconds since the last sample in which the process did not run, as under SIGSTOP.
  double suspended = 0;
  /// The rank has ended its passes, and its exit will decide whether it closes or fails.
  bool deferred = false;
  std::optional<ProgramSample> program = std::nullopt;
  /// Only in a sample that is taken at random, and once the rank has communicated.
  std::optional<WaitSample> waits = std::nullopt;
  StopRecord stop = {};    // its `requester` is 0, since the counters do not know their rank
  double cpu_seconds = 0;  // of the process; read only while it has an observed bar
  std::optional<TrainerTimes> trainer_times = std::nullopt;
  std::optional<RankError> error = std::nullopt;
  bool watches_loss = false;
  std::optional<BadLoss> bad_loss = std::nullopt;
};

}  // namespace rankbar::detail
