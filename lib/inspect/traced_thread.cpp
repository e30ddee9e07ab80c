#include "inspect/traced_thread.hpp"

#ifdef __x86_64__

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/major.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <string_view>

#include "system/format.hpp"
#include "system/process_stat.hpp"

// A system call has its number in orig_rax, its arguments in rdi, rsi, rdx, r10, r8 and r9, and its
// result in rax.

namespace rankbar::detail {
namespace {

constexpr int stopped_by_us = SIGTRAP | (PTRACE_EVENT_STOP << 8);
constexpr int stopped_at_call = SIGTRAP | 0x80;  // as it enters or leaves a system call

// Results that only the kernel and a tracer see: ERESTARTSYS and ERESTARTNOHAND.
constexpr long restart_if_the_handler_allows = -512;
constexpr long restart_unless_a_handler_runs = -514;

constexpr std::uint64_t signal_bit(int signal) { return std::uint64_t{1} << (signal - 1); }

std::uint64_t signals_ignored_by(pid_t thread) {
  const auto mask = [&](std::string_view name) -> std::uint64_t {
    return std::strtoull(status_field(format_text("/proc/{}", thread), name).c_str(), nullptr, 16);
  };
  constexpr std::uint64_t by_default =
      signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) | signal_bit(SIGWINCH);
  return mask("SigIgn") | (by_default & ~mask("SigCgt"));
}

/// A descriptor of another process. For most files, two transfers may not be the same as one.
class OpenFile {
 public:
  OpenFile(pid_t thread, int descriptor) {
    fmt::format_to_n(path_.data(), path_.size() - 1, "/proc/{}/fd/{}", thread, descriptor);
    syscall(SYS_statx, AT_FDCWD, path_.data(), AT_STATX_DONT_SYNC, STATX_TYPE, &file_);
  }

  bool is_pipe_socket_or_terminal() const {
    return S_ISFIFO(file_.stx_mode) || S_ISSOCK(file_.stx_mode) || is_device(TTY_MAJOR) ||
           is_device(TTYAUX_MAJOR) || is_device(UNIX98_PTY_SLAVE_MAJOR);
  }

  /// /dev/zero, /dev/random or /dev/urandom.
  bool is_endless() const {
    const unsigned minor = file_.stx_rdev_minor;
    return is_device(MEM_MAJOR) && (minor == 5 || minor == 8 || minor == 9);
  }

  bool is_stream_socket() const {
    std::array<char, 32> name{};
    syscall(SYS_getxattr, path_.data(), "system.sockprotoname", name.data(), name.size() - 1);
    const std::string_view protocol = name.data();
    return protocol.starts_with("TCP") || protocol == "UNIX-STREAM";
  }

 private:
  bool is_device(unsigned major) const {
    return S_ISCHR(file_.stx_mode) && file_.stx_rdev_major == major;
  }

  std::array<char, 48> path_{};
  struct statx file_ {};
};

}  // namespace

TracedThread::TracedThread(pid_t thread)
    : thread_(thread), ignored_signals_(signals_ignored_by(thread)) {}

int TracedThread::stop() {
  if (ptrace(PTRACE_SEIZE, thread_, 0, long{PTRACE_O_TRACESYSGOOD}) != 0 ||
      ptrace(PTRACE_INTERRUPT, thread_, 0, 0) != 0)
    return errno;
  return wait_for_stop() && ptrace(PTRACE_GETREGS, thread_, 0, &registers_) == 0 ? 0 : ESRCH;
}

void TracedThread::release() {
  if (const auto call = static_cast<long>(registers_.orig_rax); call >= 0) {
    const auto result = static_cast<long>(registers_.rax);
    // Linux restarts most calls that have done nothing yet, but not epoll_wait and a few others.
    if (result == -EINTR && call != SYS_close)
      registers_.rax = static_cast<std::uint64_t>(restart_unless_a_handler_runs);
    // Only the `syscall` instruction sets rcx to rip. The calls of 32-bit code have other numbers.
    if (result > 0 && registers_.rcx == registers_.rip) complete_transfer();
    ptrace(PTRACE_SETREGS, thread_, 0, &registers_);
  }
  ptrace(PTRACE_DETACH, thread_, 0, long{signal()});
}

bool TracedThread::wait_for_stop() {
  // With WNOWAIT, a signal that the thread was about to take still reaches it if this process dies.
  siginfo_t stop{};
  if (syscall(SYS_waitid, P_ALL, 0, &stop, WSTOPPED | WNOWAIT | __WALL, nullptr) != 0) return false;
  thread_ = stop.si_pid;  // a thread that calls exec takes the id of its process
  stop_status_ = stop.si_status;
  return true;
}

int TracedThread::signal() const { return stop_status_ < NSIG ? stop_status_ : 0; }

std::uint64_t TracedThread::word_at(std::uint64_t address) const {
  std::uint64_t word = 0;
  syscall(SYS_ptrace, PTRACE_PEEKDATA, thread_, address, &word);
  return word;
}

void TracedThread::complete_transfer() {
  const user_regs_struct was = registers_;
  const std::uint64_t call = was.orig_rax;
  const auto file = [&] { return OpenFile(thread_, static_cast<int>(was.rdi)); };
  // With other flags, two calls on a socket may not be the same as one.
  const auto flags = static_cast<unsigned>(call == SYS_sendmsg ? was.rdx : was.r10);
  const bool has_plain_flags = (flags & ~unsigned{MSG_NOSIGNAL | MSG_MORE}) == 0;
  user_regs_struct next = was;
  if (call == SYS_getrandom) {
    complete_buffer(next, was.rdi, was.rsi, was.rax);
  } else if ((call == SYS_write && file().is_pipe_socket_or_terminal()) ||
             (call == SYS_read && file().is_endless()) || (call == SYS_sendto && has_plain_flags) ||
             (call == SYS_recvfrom && flags == MSG_WAITALL && file().is_stream_socket())) {
    complete_buffer(next, was.rsi, was.rdx, was.rax);
  } else if (call == SYS_writev && file().is_pipe_socket_or_terminal()) {
    next.orig_rax = SYS_write;
    complete_buffers(next, was.rsi, was.rdx);
  } else if (call == SYS_sendmsg && has_plain_flags) {
    next.orig_rax = SYS_sendto;
    next.r10 = flags;
    next.r8 = next.r9 = 0;
    complete_buffers(next, word_at(was.rsi + offsetof(msghdr, msg_iov)),
                     word_at(was.rsi + offsetof(msghdr, msg_iovlen)));
  }
}

void TracedThread::complete_buffers(const user_regs_struct& call, std::uint64_t array,
                                    std::uint64_t count) {
  for (std::uint64_t i = 0, bytes_before = 0; i < count; ++i) {
    const std::uint64_t buffer = word_at(array + i * sizeof(iovec) + offsetof(iovec, iov_base));
    const std::uint64_t size = word_at(array + i * sizeof(iovec) + offsetof(iovec, iov_len));
    if (!complete_buffer(call, buffer, size, registers_.rax - bytes_before)) return;
    bytes_before += size;
  }
}

bool TracedThread::complete_buffer(user_regs_struct call, std::uint64_t buffer, std::uint64_t size,
                                   std::uint64_t done) {
  const bool has_file = call.orig_rax != SYS_getrandom;
  while (done < size) {
    (has_file ? call.rsi : call.rdi) = buffer + done;
    (has_file ? call.rdx : call.rsi) = size - done;
    const long result = result_of(call);
    if (result == -EINTR || result == restart_if_the_handler_allows) continue;
    // A socket reports a broken connection only once, so the program must get that error.
    if (-result >= ENETDOWN && -result <= EHOSTUNREACH)
      registers_.rax = static_cast<std::uint64_t>(result);
    if (result <= 0) return false;
    registers_.rax += static_cast<std::uint64_t>(result);
    done += static_cast<std::uint64_t>(result);
  }
  return true;
}

long TracedThread::result_of(user_regs_struct call) {
  // Linux gives a traced thread even the signals that it ignores. Those are dropped here.
  const auto goes_on = [&] {
    const bool may_go_on = signal() != 0
                               ? (ignored_signals_ & signal_bit(signal())) != 0
                               : stop_status_ == stopped_by_us || stop_status_ == stopped_at_call;
    return may_go_on && ptrace(PTRACE_SYSCALL, thread_, 0, 0) == 0 && wait_for_stop();
  };
  call.rax = call.orig_rax;
  call.rip -= 2;  // back to the `syscall` instruction
  if (ptrace(PTRACE_SETREGS, thread_, 0, &call) != 0) return 0;
  // The thread stops as it enters the call, and again as it leaves it.
  for (int stops = 0; stops < 2; stops += stop_status_ == stopped_at_call ? 1 : 0) {
    if (!goes_on()) return 0;
  }
  return ptrace(PTRACE_GETREGS, thread_, 0, &call) == 0 ? static_cast<long>(call.rax) : 0;
}

}  // namespace rankbar::detail

#endif
