// Blocks in a function that makes no calls, and so on ARM64 has its return address in a register.

#include <linux/futex.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

long syscall(long number, ...);  // NOLINT(readability-redundant-declaration): C99 hides it

static int lock;

__attribute__((noinline)) static long wait_for_lock(void) {
  return 1 + syscall(SYS_futex, &lock, FUTEX_WAIT, 0, NULL);
}

int main(void) {
  puts("step 1");
  fflush(stdout);
  return 1 + (int)wait_for_lock();  // WAIT
}
