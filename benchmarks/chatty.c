// Usage: chatty KIND MEGABYTES
// Prints as fast as C can, in one of the ways that programs print their progress.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int print_step(const char* kind, long step) {
  if (strcmp(kind, "short") == 0) return printf("step %ld\n", step);
  if (strcmp(kind, "overwriting") == 0) return printf("\rstep %ld", step);
  const double noise = (double)(step * 7919 % 10007) - 5000;
  if (strcmp(kind, "table") == 0)
    return printf("%10ld %14.8g %14.8g %14d\n", step, noise / 977, 1e4 / (noise + 0.5), 0);
  if (step % 100 == 0) return printf("Time = %ld\nstep %ld\n", step, step);
  return printf("GAMG:  Solving for p, Initial residual = %g, No Iterations %ld\n",
                1 / (noise + 5001), step % 50);
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const double bytes = 1e6 * strtod(argv[2], NULL);
  double printed = printf("Step Temp Press Lost\n");
  for (long step = 0; printed < bytes; ++step) printed += print_step(argv[1], step);
  return 0;
}
