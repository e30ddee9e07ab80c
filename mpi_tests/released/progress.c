// Written for the first release. Rank 0 prints what it reads.

#include <inttypes.h>
#include <rankbar/mpi.h>
#include <stdio.h>

static void print_progress(const rankbar_job* job, const char* name) {
  struct {
    rankbar_progress progress;
    int64_t after[4];
  } memory = {RANKBAR_PROGRESS_INIT, {7, 7, 7, 7}};
  const rankbar_progress* seen = &memory.progress;
  const int code = rankbar_job_progress(job, name, &memory.progress);
  for (int i = 0; i < 4; ++i) {
    if (memory.after[i] != 7) printf("written past the end\n");
  }
  printf("%s: code %d, state %d, %d ranks, pass %" PRId64 ", %" PRId64 "/%" PRId64 "\n", name, code,
         seen->state, seen->ranks, seen->pass, seen->count, seen->total);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  rankbar_settings settings = RANKBAR_SETTINGS_INIT;
  settings.name = "released";
  rankbar_job* job = NULL;
  if (rankbar_mpi_join(MPI_COMM_WORLD, &settings, &job) != RANKBAR_OK) return 1;

  rankbar_bar_options options = RANKBAR_BAR_OPTIONS_INIT;
  options.total = 21;
  options.initial = 1;
  options.pass = 3;
  rankbar_bar* bar = NULL;
  if (rankbar_bar_open(job, "work", &options, &bar) != RANKBAR_OK) return 1;
  rankbar_bar_add(bar, 20);
  rankbar_job_close(job);

  if (rank == 0) {
    print_progress(job, "work");
    print_progress(job, "other");
  }
  rankbar_bar_free(bar);
  rankbar_job_free(job);
  MPI_Finalize();
  return 0;
}
