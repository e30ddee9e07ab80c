// Spends much of its time in the stub through which it calls the C library.

#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) static long spin(void) {
  volatile long sum = 1;
  while (sum != 0) sum = labs(sum);
  return sum;
}

int main(void) {
  puts("step 1");
  fflush(stdout);
  return 1 + (int)spin();
}
