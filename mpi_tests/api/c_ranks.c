// Joins from C under plain MPI_Init, in the way that its argument names. For test_c.py.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): for feenableexcept
#include <fenv.h>
#include <math.h>
#include <rankbar/mpi.h>
#include <stdio.h>
#include <string.h>

static void try_to_join(MPI_Comm comm, const rankbar_settings* settings) {
  rankbar_job* job = NULL;
  const int code = rankbar_mpi_join(comm, settings, &job);
  if (code != RANKBAR_OK) printf("%d %s\n", code, rankbar_last_error());
  fflush(stdout);
  rankbar_job_close(job);
  rankbar_job_free(job);
}

static int exists(const char* path) {
  FILE* file = fopen(path, "r");
  if (file != NULL) fclose(file);
  return file != NULL;
}

// Until the file "go" exists, add is the only call that could move a round on.
static void count_until_told(int rank) {
  rankbar_settings settings = RANKBAR_SETTINGS_INIT;
  settings.name = "from c";
  settings.display = RANKBAR_DISPLAY_LOG;
  settings.interval = 0.05;
  settings.log_interval = 7;
  settings.stall_after = 0.5;
  settings.time_limit = 5000;
  settings.status = "own.json";
  settings.history = "history.jsonl";
  settings.prometheus = "metrics.prom";
  rankbar_job* job = NULL;
  rankbar_mpi_join(MPI_COMM_WORLD, &settings, &job);
  rankbar_bar* bar = NULL;
  rankbar_bar_open(job, "work", NULL, &bar);
  long added = 0;
  for (; !exists("go"); ++added) rankbar_bar_add(bar, 1);
  rankbar_job_close(job);

  rankbar_progress progress = RANKBAR_PROGRESS_INIT;
  rankbar_job_progress(job, "work", &progress);
  printf("%d %ld %lld\n", rank, added, (long long)progress.count);
  rankbar_bar_free(bar);
  rankbar_job_free(job);
}

// At this level only poll moves rounds on. Rank 1 is stuck, and rank 0 waits for it.
static void stall_in_a_phase(int rank) {
  rankbar_job* job = NULL;
  rankbar_mpi_join(MPI_COMM_WORLD, NULL, &job);
  rankbar_bar* bar = NULL;
  rankbar_bar_options options = RANKBAR_BAR_OPTIONS_INIT;
  options.work = RANKBAR_WORK_LOCKSTEP;
  rankbar_bar_open(job, "work", &options, &bar);
  rankbar_bar_add(bar, 1);
  rankbar_phase* outer = rankbar_phase_begin(job, rank == 1 ? "read input" : "wait");
  rankbar_phase_end(rankbar_phase_begin(job, "ended"));
  while (!exists("go")) rankbar_job_poll(job);
  rankbar_phase_end(outer);
  rankbar_bar_free(bar);
  rankbar_job_free(job);  // closed inside MPI_Finalize
}

// As gfortran's -ffpe-trap would have it.
static void count_with_traps_on(void) {
  const int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
  feenableexcept(traps);
  rankbar_job* job = NULL;
  rankbar_mpi_join(MPI_COMM_WORLD, NULL, &job);
  rankbar_bar* bar = NULL;
  rankbar_bar_open(job, "work", NULL, &bar);
  rankbar_gauge_set(rankbar_bar_gauge(bar, "residual"), NAN);
  rankbar_progress progress = RANKBAR_PROGRESS_INIT;
  while (!exists("go")) {
    rankbar_bar_add(bar, 1);
    rankbar_job_progress(job, "work", &progress);
  }
  rankbar_bar_free(bar);
  rankbar_job_close(job);
  rankbar_job_free(job);
  if (fegetexcept() == traps) puts("still on");
}

int main(int argc, char** argv) {
  const char* way = argc > 1 ? argv[1] : "";
  const int misuses = strcmp(way, "misuse") == 0;
  const int stalls = strcmp(way, "stall") == 0;
  if (misuses) try_to_join(MPI_COMM_WORLD, NULL);
  int provided = 0;
  if (stalls) {
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  } else {
    MPI_Init(&argc, &argv);
  }
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  if (misuses) try_to_join(MPI_COMM_NULL, NULL);
  if (stalls) stall_in_a_phase(rank);
  if (strcmp(way, "traps") == 0) count_with_traps_on();
  if (strcmp(way, "count") == 0) count_until_told(rank);
  if (strcmp(way, "bad settings on rank 1") == 0) {
    const rankbar_settings never_initialised = {0};
    try_to_join(MPI_COMM_WORLD, rank == 1 ? &never_initialised : NULL);
  }

  MPI_Finalize();
  if (misuses) try_to_join(MPI_COMM_WORLD, NULL);
  return 0;
}
