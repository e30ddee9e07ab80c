#include "cli/run/program_process.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "cli/run/signal_listener.hpp"
#include "system/format.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

sigset_t only(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

sigset_t all_signals() {
  sigset_t set;
  sigfillset(&set);
  return set;
}

/// Forks a child that is killed if this process is.
pid_t fork_dependent() {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(1);
  return child;
}

}  // namespace

void execute(const detail::Strings& command) {
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words[0], words.data());
  const int error = errno;
  const bool is_on_path = command[0].find('/') == std::string::npos;
  const std::string text = detail::format_text(
      "rankbar: cannot run {}: {}\n", detail::in_quotes(command[0]),
      error == ENOENT && is_on_path ? "command not found" : std::generic_category().message(error));
  std::ignore = write(STDERR_FILENO, text.data(), text.size());
  _exit(error == ENOENT ? 127 : 126);
}

ProgramProcess::ProgramProcess() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a socket");
  to_listener_ = detail::File(ends[0]);
  const detail::File listeners_end(ends[1]);
  const sigset_t all = all_signals();
  pthread_sigmask(SIG_SETMASK, &all, &mask_before_);
  const struct sigaction by_default {};  // were SIGCHLD ignored, the exit code would be lost
  sigaction(SIGCHLD, &by_default, &child_action_before_);
  try {
    listener_ = fork_dependent();
  } catch (const std::system_error&) {
    restore_signals();
    throw;
  }
  if (listener_ == 0) listen_for_signals(listeners_end.descriptor());
}

ProgramProcess::~ProgramProcess() {
  end_listener();
  restore_signals();
}

void ProgramProcess::restore_signals() const noexcept {
  sigaction(SIGCHLD, &child_action_before_, nullptr);
  pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
}

void ProgramProcess::end_listener() noexcept {
  if (listener_ <= 0) return;
  kill(listener_, SIGKILL);
  waitpid(std::exchange(listener_, 0), nullptr, 0);
}

void ProgramProcess::start(const detail::Strings& command, const std::vector<Variable>& variables,
                           const std::vector<std::pair<int, int>>& outputs) {
  sigset_t early;
  sigpending(&early);
  pid_ = fork_dependent();
  if (pid_ != 0) return;
  // Under Yama only ancestors may trace a process, and the parent's tracer is a child of its own.
  prctl(PR_SET_PTRACER, getppid());
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the child has one thread
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  for (const auto& [ours, theirs] : outputs) dup2(ours, theirs);
  // A signal that was sent to the whole group before the fork has not reached this process.
  for (int signal = 1; signal < NSIG; ++signal) {
    if (signal != SIGCHLD && sigismember(&early, signal) == 1) raise(signal);
  }
  restore_signals();
  execute(command);
}

bool ProgramProcess::listener_got(int signal) const noexcept {
  const int socket = to_listener_.descriptor();
  if (send(socket, &signal, sizeof signal, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) return false;
  // An answer about another signal is one that came too late.
  for (int answer = 0; std::abs(answer) != signal;) {
    pollfd readable{socket, POLLIN, 0};
    if (poll(&readable, 1, 5000) <= 0 || read(socket, &answer, sizeof answer) <= 0) return false;
    if (answer == signal) return true;
  }
  return false;
}

void ProgramProcess::forward(int signal) noexcept {
  if (!listener_got(signal)) {
    kill(pid_, signal);
    return;
  }
  if (has_left_the_group() && getpgid(listener_) == getpgrp()) kill(pid_, signal);
}

/// Without us the program would lead the launcher's group, and so could not have left it.
bool ProgramProcess::has_left_the_group() const noexcept {
  return getpgrp() == getpid() && getpgid(pid_) != getpgrp();
}

void ProgramProcess::reap() noexcept {
  for (int status = 0;
       !wait_status_ && waitpid(pid_, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0;) {
    is_stopped_ = WIFSTOPPED(status);
    if (WIFEXITED(status) || WIFSIGNALED(status)) wait_status_ = status;
  }
  // After Ctrl-Z the shell waits for this process to stop.
  if (is_stopped_ && std::exchange(was_told_to_stop_, false)) raise(SIGSTOP);
}

int ProgramProcess::handle_signal(double seconds) noexcept {
  const sigset_t all = all_signals();
  const auto whole = static_cast<time_t>(seconds);
  const timespec timeout{whole, static_cast<long>((seconds - static_cast<double>(whole)) * 1e9)};
  siginfo_t info{};
  const int signal = std::max(0, sigtimedwait(&all, &info, &timeout));
  const bool is_from_a_process = info.si_code == SI_USER || info.si_code == SI_QUEUE;
  // This process signals itself by writing to a closed pipe, and the program may signal its parent.
  const bool is_from_outside =
      !is_from_a_process || (info.si_pid != getpid() && info.si_pid != pid_);
  if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU) was_told_to_stop_ = true;
  if (signal == SIGCONT) was_told_to_stop_ = false;
  if (is_from_outside &&
      (signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT))
    was_told_to_end_ = true;
  reap();
  // The listener must get just the signals that the program gets.
  if (signal == 0 && !wait_status_ && has_left_the_group()) setpgid(listener_, listener_);
  if (signal == 0 || signal == SIGCHLD || wait_status_) return signal;
  if (is_from_outside) {
    forward(signal);
  } else if (info.si_pid == pid_) {
    listener_got(signal);  // so that it does not count for a later one
  }
  return signal;
}

std::optional<int> ProgramProcess::exit_code() const {
  if (!wait_status_) return std::nullopt;
  const int status = *wait_status_;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void ProgramProcess::exit_alike() noexcept {
  end_listener();
  if (const int status = wait_status_.value_or(0); WIFSIGNALED(status)) {
    prctl(PR_SET_DUMPABLE, 0);  // a core file of this process would replace the program's
    const sigset_t set = only(WTERMSIG(status));
    std::signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
    pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  }
  _exit(exit_code().value_or(1));
}

}  // namespace rankbar::cli
