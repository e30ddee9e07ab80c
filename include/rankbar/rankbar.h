#ifndef RANKBAR_RANKBAR_H
#define RANKBAR_RANKBAR_H

// The C API: all but joining over MPI, which is in <rankbar/mpi.h>. See docs/library.md.
//
// Any thread may make any call, but a handle must not be in use while it is freed. A NULL handle
// does nothing, so a job that could not be joined needs no branches. Strings are copied.

#include <stddef.h>
#include <stdint.h>

#include "rankbar/api.hpp"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using,readability-identifier-naming)

typedef struct rankbar_job rankbar_job;
typedef struct rankbar_bar rankbar_bar;
typedef struct rankbar_counter rankbar_counter;
typedef struct rankbar_gauge rankbar_gauge;
typedef struct rankbar_phase rankbar_phase;

/// What the calls that can fail return. Treat a code that you do not know as an error.
enum {
  RANKBAR_OK = 0,
  RANKBAR_ERROR_USAGE = 1,       ///< A bad argument, or a call at the wrong time.
  RANKBAR_ERROR_SYSTEM = 2,      ///< For example, out of memory.
  RANKBAR_ERROR_NO_SUCH_BAR = 3  ///< This rank has no numbers for the bar, or none yet.
};

/// A number that is not given, or not known.
enum { RANKBAR_UNKNOWN = -1 };

/// How the ranks share a bar's work.
enum {
  RANKBAR_WORK_SHARD = 0,    ///< Each rank has its own items. The count is the sum.
  RANKBAR_WORK_QUEUE = 1,    ///< Ranks draw from one pool. The count is the sum.
  RANKBAR_WORK_LOCKSTEP = 2  ///< All ranks take the same steps. The count is the slowest rank's.
};

enum {
  RANKBAR_DISPLAY_AUTO = 0,
  RANKBAR_DISPLAY_LIVE = 1,
  RANKBAR_DISPLAY_LOG = 2,
  RANKBAR_DISPLAY_OFF = 3
};

enum {
  RANKBAR_STATE_RUNNING = 0,
  RANKBAR_STATE_IDLE = 1,
  RANKBAR_STATE_DONE = 2,
  RANKBAR_STATE_FAILED = 3,
  RANKBAR_STATE_STALE = 4,
  RANKBAR_STATE_STOPPED = 5
};

// Start each struct from its _INIT macro. That sets the defaults, and `size`, by which rankbar
// knows a struct that was left uninitialised.

/// Each field except `name` is overridden by an environment variable: RANKBAR_ plus its name in
/// capitals. Rank 0's settings apply to the whole job. Times are seconds. See docs/command.md.
typedef struct rankbar_settings {
  size_t size;
  const char* name;  ///< Tells jobs apart in the output.
  int display;       ///< A RANKBAR_DISPLAY_ constant.
  int disable;
  double interval;
  double log_interval;
  double stall_after;
  double time_limit;
  const char* status;
  const char* history;
  const char* prometheus;
  const char* dir;
  const char* job;
} rankbar_settings;
#define RANKBAR_SETTINGS_INIT \
  { sizeof(rankbar_settings), NULL, -1, 0, -1, -1, -1, -1, NULL, NULL, NULL, NULL, NULL }

/// `total`, `source` and `initial` are this rank's. For a queue they are the whole job's, and any
/// rank may give them.
typedef struct rankbar_bar_options {
  size_t size;
  int work;          ///< A RANKBAR_WORK_ constant.
  int64_t total;     ///< Number of items. Zero is a length, not "unknown".
  double source;     ///< Size of what the items come from: bytes, shards, simulated time.
  int64_t initial;   ///< Items done before a resume. They count as done, never as speed.
  const char* unit;  ///< By default "it".
  int64_t pass;      ///< By default one more than last time, from 1.
  double target;     ///< The pass ends when its residual falls to this. Its work is then lockstep.
  int64_t limit;     ///< It ends at this count at the latest. Likewise.
} rankbar_bar_options;
#define RANKBAR_BAR_OPTIONS_INIT \
  { sizeof(rankbar_bar_options), RANKBAR_WORK_SHARD, -1, -1, -1, NULL, -1, -1, -1 }

/// The main numbers of a bar's latest pass, over all ranks. Any may be RANKBAR_UNKNOWN. Times are
/// seconds. See docs/output.md.
typedef struct rankbar_progress {
  size_t size;
  int state;      ///< A RANKBAR_STATE_ constant.
  int ranks;      ///< Ranks that have opened this pass: the numbers cover these.
  int finished;   ///< Ranks that have finished or failed it.
  int estimated;  ///< Whether `total` is, in whole or in part, an estimate.
  int64_t pass;
  int64_t count;
  int64_t total;
  double rate;
  double eta;
  double eta_low;
  double eta_high;
  double elapsed;
  double age;        ///< How old the numbers are.
  double time_left;  ///< Until the job's time limit. Only rank 0 knows it.
} rankbar_progress;
#define RANKBAR_PROGRESS_INIT \
  { sizeof(rankbar_progress), -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1 }

// NOLINTEND(modernize-use-using,readability-identifier-naming)

/// Why this thread's last failed call failed, or "". The thread's next failure overwrites it.
RANKBAR_API const char* rankbar_last_error(void);

/// Joins the processes that torchrun, mpirun or srun started, through a shared directory and with
/// no MPI. Not collective. `settings` may be NULL. After an error `*job` is NULL.
RANKBAR_API int rankbar_job_from_environment(const rankbar_settings* settings, rankbar_job** job);
/// Below MPI_THREAD_MULTIPLE, does the exchange that is due. Call it only where an MPI call is
/// allowed. It never waits for another rank.
RANKBAR_API void rankbar_job_poll(rankbar_job* job);
/// This rank's latest view of a bar. It differs between ranks: never branch into a collective on
/// it. After `rankbar_job_close` the counts are exact.
RANKBAR_API int rankbar_job_progress(const rankbar_job* job, const char* bar,
                                     rankbar_progress* progress);
/// This rank's whole view, as one line of JSON. Give `*json` to `free`; after an error it is NULL.
RANKBAR_API int rankbar_job_status_json(const rankbar_job* job, char** json);
/// Makes `rankbar_bar_should_stop` turn true on all ranks. It may be called from a signal handler.
RANKBAR_API void rankbar_job_request_stop(rankbar_job* job);
/// Collective. Finishes open bars, waits until every rank has closed, and prints the summary.
RANKBAR_API void rankbar_job_close(rankbar_job* job);
/// Never waits for another rank, and may come before its bars are freed. A job that was not closed
/// is closed inside MPI_Finalize or, if it has no MPI, when the process exits.
RANKBAR_API void rankbar_job_free(rankbar_job* job);

/// Opens the next pass of the bar with this name, and finishes the last one if it is still open.
/// `options` may be NULL. After an error `*bar` is NULL.
RANKBAR_API int rankbar_bar_open(rankbar_job* job, const char* name,
                                 const rankbar_bar_options* options, rankbar_bar** bar);
/// Counts `n` of this rank's items.
RANKBAR_API void rankbar_bar_add(rankbar_bar* bar, int64_t n);
/// Says that this rank has used up `amount` more of the source.
RANKBAR_API void rankbar_bar_cover(rankbar_bar* bar, double amount);
/// Says how much of the source this rank has used up in all.
RANKBAR_API void rankbar_bar_cover_to(rankbar_bar* bar, double position);
RANKBAR_API void rankbar_bar_set_total(rankbar_bar* bar, int64_t total);
/// The latest residual, which may rise. Rank 0's is the one shown.
RANKBAR_API void rankbar_bar_residual(rankbar_bar* bar, double value);
/// Text to show in place of the name, or NULL for the name. Rank 0's is the one shown.
RANKBAR_API void rankbar_bar_set_label(rankbar_bar* bar, const char* label);
/// 1 if it is time to save and end, else 0. Call it once a step. On lockstep bars, where every rank
/// must make the same calls, it turns to 1 at the same call on all ranks. See docs/stopping.md.
RANKBAR_API int rankbar_bar_should_stop(rankbar_bar* bar);
/// Ends this rank's pass without waiting for the others. Later calls are not counted.
RANKBAR_API void rankbar_bar_finish(rankbar_bar* bar);
/// As `rankbar_bar_finish`, for work that will be resumed.
RANKBAR_API void rankbar_bar_stop(rankbar_bar* bar);
/// As `rankbar_bar_finish`, for a pass that was cut short by an error.
RANKBAR_API void rankbar_bar_fail(rankbar_bar* bar);
/// Finishes the pass if it is still open, and frees the bar with its counters and gauges.
RANKBAR_API void rankbar_bar_free(rankbar_bar* bar);

// The next three calls return NULL after an error. The first two take a lock: keep the handle
// outside the loop. It belongs to the bar.

/// A second count, such as tokens. Summed over ranks.
RANKBAR_API rankbar_counter* rankbar_bar_counter(rankbar_bar* bar, const char* name);
/// A value such as the residual. Averaged over the ranks that have set it.
RANKBAR_API rankbar_gauge* rankbar_bar_gauge(rankbar_bar* bar, const char* name);
/// Marks what this rank is doing, so that an alert can say where it is slow or stuck.
RANKBAR_API rankbar_phase* rankbar_phase_begin(rankbar_job* job, const char* name);

RANKBAR_API void rankbar_counter_add(rankbar_counter* counter, int64_t n);
RANKBAR_API void rankbar_gauge_set(rankbar_gauge* gauge, double value);
/// Frees the handle too. Phases nest: end the innermost first, on the thread that began it.
RANKBAR_API void rankbar_phase_end(rankbar_phase* phase);

#ifdef __cplusplus
}
#endif

#endif
