#pragma once

// The parts of a Record: a rank's state, a bar, a counter or gauge, a phase and a sensor. The same
// types hold one rank's contribution (its "share") and the merge of many.

#include <cstdint>

#include "record/fault_record.hpp"
#include "record/fields.hpp"
#include "record/forecast_record.hpp"
#include "record/label.hpp"
#include "record/program_record.hpp"
#include "record/stop_record.hpp"
#include "record/usage_record.hpp"
#include "record/wait_record.hpp"

namespace rankbar::detail {

struct JobRecord {
  struct Counts {
    Count ranks = 0;
    Count closed = 0;
    Count failed = 0;
    Count deferred = 0;  // ranks done counting; their exit decides between closed and failed
    Count expected = 0;  // ranks whose own work shows that they should be advancing
    Count running = 0;   // ranks with a running bar
    Count busy = 0;      // of those, ranks that have no reason to be waiting for others
    Count stalled = 0;   // of those, ranks idle past their own stall timeout
    Count sampled = 0;   // ranks that have enough samples of their phases
    Count observed = 0;  // running ranks all of whose bars are observed, as in PassSample
  } counts;

  /// Peaks of the current state, which a rank's next share may invalidate.
  struct Live {
    Least<double> quiet;     // time since any rank made progress
    Most<double> timeout;    // the stall timeout for `quiet`
    Most<double> usual_gap;  // between two advances of one rank
    RankedMost stalled;  // longest idle time of a stalled rank; its note is 1 if it waits in a call
    Least<double> samples;  // fewest phase samples of a `sampled` rank
  } live;

  ProgramRecord program;
  WaitRecord waits;
  StopRecord stop;
  UsageRecord usage;
  FaultRecord faults;
};

/// A bar's latest pass.
struct PassRecord {
  struct Counts {
    Count opened = 0;
    Count finished = 0;  // includes the failed
    Count failed = 0;
    Count closed = 0;  // of those that opened it
    Count count = 0;   // includes `initial`, except in a queue
    Count initial = 0;
    Count total = 0;        // of the ranks that gave one
    Count with_total = 0;   // how many did
    Count found = 0;        // items of the finished ranks that gave no total
    Count unsized = 0;      // running ranks that gave no total
    Count overrunning = 0;  // running ranks that are past their total
    Count metrics = 0;      // counters and gauges, each rank's counted separately
    Count fractional = 0;   // ranks whose count and total are rounded
    Count stopped = 0;      // finished ranks that mean to resume it
    Count asking = 0;       // ranks that have called should_stop on it
  } counts;

  struct Reals {
    double rate = 0;  // recent items a second, of the running ranks
    double source = 0;
    double covered = 0;
    // A rank's total or else its source, and its progress in that unit, capped at the extent.
    double extent = 0;
    double reached = 0;
    // Progress that was not work, as when a resume skips ahead. For a rank that has finished, less
    // the work that was taken back.
    double skipped_items = 0;
    double skipped_source = 0;
  } reals;

  /// Peaks that stay true whatever their rank does next.
  struct Peaks {
    Most<Count> work;
    Least<Count> least_work;  // differs from `work` when the ranks disagree
    Most<Count> is_in_step;   // present if it is so on any rank, as in PassSample
    Most<Count> is_printed;   // likewise
    Key unit = 0;
    Most<Count> count;
    Most<Count> total;
    Least<Count> least_total;
    Most<Count> initial;
    Most<double> source;
    Most<double> elapsed;
    Least<Count> least_finished;  // lowest count of a finished rank
    Least<Count> ran_out;         // lowest count of a rank that finished without failing
    Laggards first_out;           // the ranks with that count
  } peaks;

  /// Peaks of the running ranks' current state.
  struct Live {
    Least<Count> count;
    Laggards laggards;
    Least<Count> at_total;  // lowest count of a rank that stands exactly at its total
    Laggards first_at_total;
    Least<double> quiet;      // time since any rank advanced
    RankedMost source_stuck;  // how long a rank's count has risen while its source has not
    Key inner = 0;            // the bar that runs inside the present item
  } live;

  RankedMost overrun;  // items past its own total, of the rank furthest past it
  ForecastRecord forecast;

  Count running() const { return counts.opened - counts.finished; }
};

/// What is kept of the pass before the latest.
struct EndedPassRecord {
  struct Counts {
    Count opened = 0;
    Count finished = 0;
    Count count = 0;
  } counts;

  struct Peaks {
    Least<Count> least;
    Most<Count> most;
    Most<Count> initial;
    Most<double> elapsed;
    Least<Count> ran_out;
    Laggards first_out;
  } peaks;
};

struct BarRecord {
  /// Ranks may be in different passes. A merge keeps the highest, and the one before it.
  Count pass = 0;
  Count closed = 0;            // ranks, whether they opened the bar or not
  Least<double> first_opened;  // seconds into the job; puts bars in order
  Most<Count> shown;           // a Shown
  PassRecord latest;
  EndedPassRecord before;
};

/// A counter or a gauge.
struct MetricRecord {
  Count pass = 0;  // a merge keeps the highest

  struct Counts {
    Count ranks = 0;
    Count running = 0;
    Count count = 0;  // of a counter; for a gauge, how many ranks have set it
  } counts;

  double value = 0;  // a counter's rate, or a gauge's value
};

struct PhaseRecord {
  struct Counts {
    Count ranks = 0;   // `sampled` ranks that have ever been in it
    Count inside = 0;  // ranks with a running bar that are in it now
  } counts;

  double share = 0;    // of recent time
  double seconds = 0;  // since the rank joined; they stay when it closes

  struct Live {
    RankedMost most;  // share
    Least<double> least;
    Most<Count> order;  // phases are numbered as a rank first enters them
  } live;
};

/// One sensor's reading.
struct HardwareRecord {
  Count ranks = 0;
  double sum = 0;

  /// The `note` of each peak is that rank's CPU usage.
  struct Live {
    RankedLeast least;
    RankedMost most;
  } live;
};

/// Pure, associative and commutative, apart from the rounding of real sums.
void merge(JobRecord& into, const JobRecord& other);
void merge(BarRecord& into, const BarRecord& other);
void merge(MetricRecord& into, const MetricRecord& other);
void merge(PhaseRecord& into, const PhaseRecord& other);
void merge(HardwareRecord& into, const HardwareRecord& other);

/// Removes a share from a merge that includes it, so that a newer share can be merged in. Live
/// peaks cannot be removed; they remain as bounds until no running rank is left.
void withdraw(JobRecord& from, const JobRecord& share);
void withdraw(BarRecord& from, const BarRecord& share);
void withdraw(MetricRecord& from, const MetricRecord& share);
void withdraw(PhaseRecord& from, const PhaseRecord& share);
void withdraw(HardwareRecord& from, const HardwareRecord& share);

template <class Part>
concept HasPass = requires(Part part) {
  part.pass;
};

/// Converts a share to a later pass, as a merge would. Does nothing if `pass` is not later.
void advance(BarRecord& bar, Count pass);
void advance(MetricRecord& metric, Count pass);

/// What is kept of a pass when the next begins.
EndedPassRecord ended(const PassRecord& pass);

/// Whether the part changes continually, and so needs a slot in as many rounds as possible.
inline bool is_running(const JobRecord& job) { return job.counts.closed < job.counts.ranks; }
inline bool is_running(const BarRecord& bar) { return bar.latest.running() > 0; }
inline bool is_running(const MetricRecord& metric) { return metric.counts.running > 0; }
inline bool is_running(const PhaseRecord& phase) {
  return phase.counts.ranks > 0 || phase.counts.inside > 0;
}
inline bool is_running(const HardwareRecord& hardware) { return hardware.ranks > 0; }

}  // namespace rankbar::detail
