// Usage: forbid perf|both PROGRAM...
// Runs a program as a container might, in which perf events, or also ptrace, are not allowed.

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const unsigned second = strcmp(argv[1], "both") == 0 ? SYS_ptrace : SYS_perf_event_open;
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),  // the number of the call
                                BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 2, 0),
                                BPF_JUMP(BPF_JMP | BPF_JEQ, second, 1, 0),
                                BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
                                BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM)};
  const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    return 2;
  execvp(argv[2], argv + 2);
  return 127;
}
