// Part of the library that `rankbar run` preloads. C's standard output holds back 4 KiB when it is
// a pipe, so progress would arrive in bursts. This makes it write each line.

#include <stdio.h>
#include <sys/stat.h>

#include "inspect/shared_page.h"

__attribute__((constructor)) static void buffer_output_by_line(void) {
  const char* value = getenv(RANKBAR_LINES_VARIABLE);  // NOLINT(concurrency-mt-unsafe): at load
  struct stat output;
  if (!value || fstat(STDOUT_FILENO, &output) != 0 || !S_ISFIFO(output.st_mode)) return;
  const unsigned long long inode = strtoull(value, NULL, 10);
  if (inode == 0 || inode == output.st_ino) setvbuf(stdout, NULL, _IOLBF, 0);
}
