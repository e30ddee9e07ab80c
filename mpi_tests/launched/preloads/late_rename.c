// Holds a rank between its reading of the status file and its write, until rank 0 has ended.

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved
int rename(const char* from, const char* to) {
  if (strstr(to, "status.json")) {
    close(creat("rank_1_has_read", 0600));
    while (access("rank_0_has_ended", F_OK) != 0) usleep(1000);
  }
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
