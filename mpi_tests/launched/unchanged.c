// An MPI program that knows nothing of rankbar. Usage: unchanged STEPS PRINTS [RANK FAULT]
//
// Each step takes 10 ms and ends in an allreduce. With PRINTS set to "print", rank 0 prints each
// step. After the last, RANK has the FAULT, while the others wait for it in MPI:
//   hang   it stays outside MPI until the file "go" exists
//   poll   the same, but the others wait by calling MPI_Test again and again
//   block  it stays in one system call until it is killed
//   slow   nothing, but it has taken four times as long for each step
//   exit   it exits with code 3
//   abort  it calls MPI_Abort with code 4

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const char* fault = argc > 4 ? argv[4] : "";
  const int has_fault = argc > 4 && strtol(argv[3], NULL, 10) == rank;
  const long steps = strtol(argv[1], NULL, 10);
  long sum = 0;
  for (long step = 1; step <= steps; ++step) {
    usleep(has_fault && strcmp(fault, "slow") == 0 ? 40000 : 10000);
    long own = step + rank;
    MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    sum += own;
    if (rank == 0 && strcmp(argv[2], "print") == 0) printf("step %ld\n", step);
  }
  if (has_fault && strcmp(fault, "exit") == 0) return 3;
  if (has_fault && strcmp(fault, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 4);
  if (has_fault && strcmp(fault, "block") == 0) pause();
  const int polls = strcmp(fault, "poll") == 0;
  while (has_fault && (polls || strcmp(fault, "hang") == 0) && access("go", F_OK) != 0)
    usleep(20000);
  if (polls) {
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done; usleep(1000)) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  } else {
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (rank == 0) printf("sum %ld\n", sum);
  MPI_Finalize();
  return 0;
}
