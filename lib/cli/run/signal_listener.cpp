#include "cli/run/signal_listener.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "cli/run/helper_process.hpp"
#include "os/clock.hpp"
#include "os/process_stat.hpp"

namespace rankbar::cli {
namespace {

/// Keeps the program and its parent stopped or running together. The parent cannot do that itself:
/// it cannot catch SIGSTOP, and does nothing while it is stopped.
class StopMirror {
 public:
  StopMirror(pid_t program, const ParentState& state) : program_(program), state_(state) {}

  /// All processes are being continued. If the parent is stopped after that, it is a new stop.
  void note_continue() {
    both_stopped_at_ = -1;
    ended_stop_ = std::max<int>(ended_stop_, state_.stop_with_program);
    differed_ = false;
  }

  void check() {
    const bool parent_is_stopped = is_stopped(parent_);
    const bool differ =
        (parent_is_stopped || has_stopped_program_) && parent_is_stopped != is_stopped(program_);
    if (!differ && parent_is_stopped) note_whether_both_stopped();
    if (!differ && !parent_is_stopped) has_stopped_program_ = false;
    // A sender may be on its way from one process to the other.
    if (!std::exchange(differed_, differ) || !differ) return;
    differed_ = false;
    if (!parent_is_stopped) {
      kill(program_, SIGCONT);
    } else if (both_stopped_at_ == state_.continues || state_.stop_with_program > ended_stop_) {
      kill(parent_, SIGCONT);
      both_stopped_at_ = -1;
    } else {
      has_stopped_program_ = kill(program_, SIGSTOP) == 0;
    }
  }

 private:
  void note_whether_both_stopped() {
    const int continues = state_.continues;
    if (is_stopped(parent_)) both_stopped_at_ = continues;
  }

  const pid_t parent_ = getppid();
  const pid_t program_;
  const ParentState& state_;
  /// The parent's count of continues when it was stopped together with the program.
  int both_stopped_at_ = -1;
  int ended_stop_ = 0;
  bool has_stopped_program_ = false;
  bool differed_ = false;
};

}  // namespace

bool is_stopped(pid_t process) {
  const auto stat = detail::stat_of_process(process);
  return stat && stat->state == 'T';
}

detail::File open_signals() {
  sigset_t all;
  sigfillset(&all);
  detail::File signals(signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!signals) detail::throw_errno();
  return signals;
}

int listen_for_signals(int socket, pid_t program, const ParentState& state) {
  constexpr double between_checks = 0.25;
  close_all_but({socket});
  const detail::File signals = open_signals();
  std::array<pollfd, 2> events{{{socket, POLLIN, 0}, {signals.descriptor(), POLLIN, 0}}};
  const auto tell = [&](std::uint32_t signal) {
    const auto byte = static_cast<char>(signal);
    send(socket, &byte, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
  };
  StopMirror mirror(program, state);
  for (detail::Stopwatch since_check;;) {
    const int ready = poll(events.data(), events.size(), static_cast<int>(1000 * between_checks));
    // What is sent to the group from then on does not reach the program, and must not be reported.
    const pid_t programs_group = getpgid(program);
    const bool leaves = getpgrp() != getpid() && programs_group > 0 && programs_group != getpgrp();
    if (leaves) {
      setpgid(0, 0);
      tell(left_the_group);
    }
    for (signalfd_siginfo info{}; ready > 0 && read(events[1].fd, &info, sizeof info) > 0;) {
      if (static_cast<pid_t>(info.ssi_pid) == getppid()) continue;
      if (info.ssi_signo == SIGCONT) mirror.note_continue();
      if (!leaves) tell(info.ssi_signo);
    }
    if (char question = 0; events[0].revents != 0) {
      if (read(socket, &question, 1) <= 0) return 0;
      tell(0);
    }
    if (since_check.seconds() < 0.9 * between_checks) continue;
    since_check = {};
    mirror.check();
  }
}

}  // namespace rankbar::cli
