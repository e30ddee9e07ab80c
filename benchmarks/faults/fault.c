// The work of one step, with the noise, checkpoints and fault that run.py has drawn for the job.
// The work is arithmetic for so much CPU time, so ranks compete for the cores as real ones do.

#include "fault.h"

#include <math.h>
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// NOLINTBEGIN(concurrency-mt-unsafe): one thread calls these
static double setting(const char* name) { return strtod(getenv(name), NULL); }
static int fault_is(const char* kind) { return strcmp(getenv("JOB_FAULT"), kind) == 0; }
static double uniform(void) { return drand48(); }
static void seed(int rank) { srand48((long)setting("JOB_SEED") * 100 + rank); }
// NOLINTEND(concurrency-mt-unsafe)

static void pause_for(double seconds) { usleep((useconds_t)(1e6 * seconds)); }

static double cpu_time(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void compute_for(double seconds) {
  volatile double root = 2;
  for (const double end = cpu_time() + seconds; cpu_time() < end;) {
    for (int i = 0; i < 10000; ++i) root = sqrt(root + i);
  }
}

__attribute__((noinline)) static void never_converge(void) {
  for (volatile double residual = 1; residual > 0;) residual = 1;
}

__attribute__((noinline)) static void load_mesh(void) {
  int ends[2];
  char byte = 0;
  if (pipe(ends) != 0 || read(ends[0], &byte, 1) != 0) abort();
}

void do_local_work(void) {
  static long step;
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (step++ == 0) seed(rank);
  const int is_culprit =
      rank == (int)setting("JOB_CULPRIT") && step >= (long)setting("JOB_FAULT_STEP");
  if (is_culprit && fault_is("spin")) never_converge();
  if (is_culprit && fault_is("read")) load_mesh();
  if (is_culprit && fault_is("stopped")) raise(SIGSTOP);
  if (is_culprit && fault_is("collective")) MPI_Barrier(MPI_COMM_WORLD);
  const double noise = exp(setting("JOB_NOISE") * (2 * uniform() - 1)) * (uniform() < 0.01 ? 4 : 1);
  compute_for(setting("JOB_STEP") * noise * (is_culprit ? setting("JOB_SLOWDOWN") : 1));
  if (rank == 0 && step % (long)setting("JOB_CHECKPOINT_EVERY") == 0)
    pause_for(setting("JOB_CHECKPOINT"));
}
