#pragma once

// The memory that `rankbar run` shares with its program. It is a memfd of the parent's, which the
// program opens through /proc, so the program inherits no descriptor and no file is left behind.

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/// Holds "PATH NAME": where the page is in /proc, and the random name of its memfd.
#define RANKBAR_PAGE_VARIABLE "RANKBAR_RUN_PAGE"
/// Holds "DEVICE:INODE" of the standard output that is read for progress, or RANKBAR_ANY_PIPE.
#define RANKBAR_OUTPUT_VARIABLE "RANKBAR_RUN_OUTPUT"
#define RANKBAR_ANY_PIPE "pipe"
/// The start of the memfd's name. Raise its number with any change to the page or the list of
/// calls.
#define RANKBAR_PAGE_NAME "rankbar-page-3-"

enum { RANKBAR_MOST_BUFFERS = 16 };
/// The `si_code` of a signal that the program or a child of it has sent to the parent with `kill`.
enum { RANKBAR_FROM_THE_PROGRAM = -114 };

/// Where a process keeps what it has printed through C's `stdout`, and has yet to write.
struct RankbarBuffer {
  int32_t process;
  uintptr_t address;  // of two pointers: to the start of those bytes, and to their end
  uintptr_t streams;  // of the pointer to the first in glibc's list of open streams
};

/// The program writes each field and the monitor reads it, with relaxed atomic accesses.
struct RankbarPage {
  int32_t mpi_process;      // the one process whose calls are recorded; or 0
  int32_t own_job_process;  // the last that has used rankbar itself; or 0
  uint32_t call;            // the call that is under way: its row in mpi_calls.h, from 1; or 0
  uint32_t last_poll;       // the same, for the last test or probe
  uint64_t completed;       // communications
  uint64_t polls;           // tests that failed, and probes
  uintptr_t caller;         // where the latest call returns to
  int32_t parent;           // this alone is written by the parent
  struct RankbarBuffer buffers[RANKBAR_MOST_BUFFERS];
};

/// Null if this process has no such parent. The variable may have been passed on to another host,
/// where the path leads to some other process's file, so the name is checked before it is opened.
static inline struct RankbarPage* rankbar_open_page(void) {
  const char* value = getenv(RANKBAR_PAGE_VARIABLE);  // NOLINT(concurrency-mt-unsafe): only reads
  const char* name = value ? strstr(value, " " RANKBAR_PAGE_NAME) : NULL;
  char path[64] = {0};
  char target[128] = {0};
  if (!name || (size_t)(name - value) >= sizeof path) return NULL;
  memcpy(path, value, (size_t)(name - value));
  if (readlink(path, target, sizeof target - 1) < 0 || !strstr(target, name + 1)) return NULL;
  const int file = open(path, O_RDWR | O_CLOEXEC);
  if (file < 0) return NULL;
  void* page = mmap(NULL, sizeof(struct RankbarPage), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return page == MAP_FAILED ? NULL : (struct RankbarPage*)page;
}
