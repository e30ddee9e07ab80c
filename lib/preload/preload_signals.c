// Part of the library that `rankbar run` preloads. What the program or a child of it sends to the
// parent is meant for the parent's own parent. A child may have ended before the parent can look
// who it is, so its signal carries a mark.

#include <dlfcn.h>
#include <sys/syscall.h>

#include "preload/preload.h"

USE_FIRST_VERSION(dlsym);

// Both are set before the program starts, since `kill` may be called in a signal handler.
static pid_t parent;
static int (*next_kill)(pid_t, int);

void rankbar_mark_signals_to(pid_t process) { parent = process; }

__attribute__((constructor)) static void find_next_kill(void) {
  const int saved_errno = errno;
  void* next = dlsym(RTLD_NEXT, "kill");
  memcpy((void*)&next_kill, (const void*)&next, sizeof next);
  errno = saved_errno;
}

static int send_marked(int number) {
  const int saved_errno = errno;
  siginfo_t info;
  memset(&info, 0, sizeof info);
  info.si_signo = number;
  info.si_code = RANKBAR_FROM_THE_PROGRAM;
  info.si_pid = getpid();
  info.si_uid = getuid();
  const int is_sent = syscall(SYS_rt_sigqueueinfo, parent, number, &info) == 0;
  errno = saved_errno;
  return is_sent;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
EXPORT int kill(pid_t process, int number) {
  if (parent > 0 && process == parent && number != 0 && send_marked(number)) return 0;
  return next_kill ? next_kill(process, number) : (int)syscall(SYS_kill, process, number);
}
