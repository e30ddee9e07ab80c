#include <rankbar/mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  rankbar_job* job = NULL;
  if (rankbar_mpi_join(MPI_COMM_WORLD, NULL, &job) != RANKBAR_OK) {
    fprintf(stderr, "%s\n", rankbar_last_error());  // and go on: a NULL handle does nothing
  }
  rankbar_bar_options options = RANKBAR_BAR_OPTIONS_INIT;
  options.total = 21;  // this rank's share
  rankbar_bar* bar = NULL;
  rankbar_bar_open(job, "convert", &options, &bar);
  for (int i = 0; i < 21; ++i) rankbar_bar_add(bar, 1);
  rankbar_bar_free(bar);
  rankbar_job_close(job);  // waits for the other ranks, and prints the summary
  rankbar_job_free(job);
  MPI_Finalize();
}
