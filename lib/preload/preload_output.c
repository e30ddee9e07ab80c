// Part of the library that `rankbar run` preloads. Programs hold their output back when it goes to
// a file or a pipe, so their progress would be seen in bursts. It changes a buffer only in a
// process whose standard output is one that rankbar reads.

#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "preload/preload.h"

static int output_is_read(void) {                 // NOLINT(misc-no-recursion): see getenv
  char* value = getenv(RANKBAR_OUTPUT_VARIABLE);  // NOLINT(concurrency-mt-unsafe): only reads
  const int saved_errno = errno;
  struct stat output;
  // Before 2.33, glibc has no function named fstat.
  const int is_open = value && syscall(SYS_fstat, STDOUT_FILENO, &output) == 0;
  errno = saved_errno;
  if (!is_open) return 0;
  if (strcmp(value, RANKBAR_ANY_PIPE) == 0) return S_ISFIFO(output.st_mode);
  char own[48];
  snprintf(own, sizeof own, "%llu:%llu", (unsigned long long)output.st_dev,
           (unsigned long long)output.st_ino);
  return strcmp(value, own) == 0;
}

extern FILE* _IO_list_all;  // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

/// C's buffers are left as they are. The monitor is told where they are, and reads them from
/// outside.
static void publish_buffer(struct RankbarPage* page) {
  for (int i = 0; i < RANKBAR_MOST_BUFFERS; ++i) {
    if (!claim_for_this_process(&page->buffers[i].process)) continue;
    STORE(page->buffers[i].streams, (uintptr_t)&_IO_list_all);
    STORE(page->buffers[i].address, output_is_read() ? (uintptr_t)&stdout->_IO_write_base : 0);
    return;
  }
}

__attribute__((constructor)) static void introduce_process(void) {
  const int saved_errno = errno;
  struct RankbarPage* page = rankbar_open_page();
  if (page) {
    // Under Yama, the monitor may read only those processes that allow it. MPI starts later, and
    // may allow all.
    prctl(PR_SET_PTRACER, (unsigned long)LOAD(page->parent));
    rankbar_mark_signals_to(LOAD(page->parent));
    publish_buffer(page);
    munmap(page, sizeof *page);
  }
  errno = saved_errno;
}

extern int Py_IsInitialized(void) __attribute__((weak));  // NOLINT(readability-identifier-naming)
static int python_opens_its_streams;

/// The buffers of Python and of gfortran cannot be read from outside. Each asks for a variable as
/// it starts, and gfortran is then told not to buffer. A real variable would also reach their other
/// children.
EXPORT char* getenv(const char* name) {  // NOLINT(misc-no-recursion): ends at our own variable
  const size_t length = strlen(name);
  for (char** entry = environ; length > 0 && entry && *entry; ++entry) {
    if (**entry == *name && strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
      return *entry + length + 1;
  }
  static char yes[] = "1";
  if (Py_IsInitialized && strcmp(name, "PYTHONUNBUFFERED") == 0 && !Py_IsInitialized())
    python_opens_its_streams = 1;
  return strcmp(name, "GFORTRAN_UNBUFFERED_PRECONNECTED") == 0 && output_is_read() ? yes : NULL;
}

/// Without a buffer, Python would drop the rest of a write that is cut short. It flushes each line
/// instead if standard output seems a terminal as it opens that, which is just before standard
/// error.
EXPORT int isatty(int descriptor) {
  if (python_opens_its_streams && descriptor == STDERR_FILENO) python_opens_its_streams = 0;
  if (python_opens_its_streams && descriptor == STDOUT_FILENO && !Py_IsInitialized() &&
      output_is_read())
    return 1;
  char modes[256];  // more than any kernel's termios
  return syscall(SYS_ioctl, descriptor, TCGETS, modes) == 0;
}
