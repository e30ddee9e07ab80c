// Heat spreads along a rod whose ends are held at zero. Each rank has a piece of the rod, and all
// take the same time steps, so the bar is in lockstep.
//
//   mpirun -n 4 heat [STEPS]

#include <math.h>
#include <rankbar/mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { cells = 1000 };  // on each rank, between two that mirror its neighbours'

static const double pi = 3.14159265358979323846;
static const double diffusion = 0.25;

static void swap_edges(double* heat, int rank, int ranks) {
  const int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  const int right = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
  MPI_Sendrecv(&heat[1], 1, MPI_DOUBLE, left, 0, &heat[cells + 1], 1, MPI_DOUBLE, right, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(&heat[cells], 1, MPI_DOUBLE, right, 0, &heat[0], 1, MPI_DOUBLE, left, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// Returns the mean temperature of this rank's piece.
static double diffuse(double* heat) {
  double before = heat[0];
  double sum = 0;
  for (int i = 1; i <= cells; ++i) {
    const double here = heat[i];
    heat[i] += diffusion * (before - 2 * here + heat[i + 1]);
    before = here;
    sum += heat[i];
  }
  return sum / cells;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  char* rest = "";
  const long steps = argc > 1 ? strtol(argv[1], &rest, 10) : 2000000;
  if (steps < 1 || *rest != '\0') {
    if (rank == 0) fprintf(stderr, "heat: \"%s\" is not a number of steps\n", argv[1]);
    MPI_Finalize();
    return 2;
  }

  double heat[cells + 2] = {0};
  for (int i = 1; i <= cells; ++i) heat[i] = sin(pi * (rank * cells + i) / (ranks * cells + 1));

  // After an error the handles are NULL and do nothing, so the solver runs either way.
  rankbar_job* job = NULL;
  if (rankbar_mpi_join(MPI_COMM_WORLD, NULL, &job) != RANKBAR_OK) {
    fprintf(stderr, "%s\n", rankbar_last_error());
  }
  rankbar_bar_options options = RANKBAR_BAR_OPTIONS_INIT;
  options.work = RANKBAR_WORK_LOCKSTEP;
  options.total = steps;
  options.unit = "steps";
  rankbar_bar* bar = NULL;
  rankbar_bar_open(job, "heat", &options, &bar);
  rankbar_gauge* temperature = rankbar_bar_gauge(bar, "temperature");

  double mean = 0;
  for (long step = 0; step < steps; ++step) {
    rankbar_phase* waiting = rankbar_phase_begin(job, "halo exchange");
    swap_edges(heat, rank, ranks);
    rankbar_phase_end(waiting);
    mean = diffuse(heat);
    rankbar_gauge_set(temperature, mean);
    rankbar_bar_add(bar, 1);
  }

  rankbar_bar_free(bar);
  rankbar_job_close(job);
  rankbar_job_free(job);

  double sum = 0;
  MPI_Reduce(&mean, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("mean temperature %.12f\n", sum / ranks);
  MPI_Finalize();
  return 0;
}
