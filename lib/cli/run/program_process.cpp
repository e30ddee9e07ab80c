#include "cli/run/program_process.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "cli/run/helper_process.hpp"
#include "os/format.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {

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
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask_before_);
  const struct sigaction by_default {};  // were SIGCHLD ignored, the exit code would be lost
  sigaction(SIGCHLD, &by_default, &child_action_before_);
}

ProgramProcess::~ProgramProcess() {
  if (gate_ && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
  restore_signals();
}

void ProgramProcess::restore_signals() const noexcept {
  sigaction(SIGCHLD, &child_action_before_, nullptr);
  pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
}

void ProgramProcess::prepare(const detail::Strings& command, const std::vector<Variable>& variables,
                             const std::vector<std::pair<int, int>>& outputs) {
  detail::Pipe gate;
  pid_ = fork_dependent();
  if (pid_ != 0) {
    gate_ = std::move(gate.in);
    return;
  }
  // Under Yama only ancestors may read a process, and the monitor is a sibling.
  prctl(PR_SET_PTRACER, getppid());
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the child has one thread
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  for (const auto& [ours, theirs] : outputs) dup2(ours, theirs);
  char go = 0;
  std::ignore = read(gate.out.descriptor(), &go, 1);
  restore_signals();
  execute(command);
}

void ProgramProcess::release() noexcept {
  std::ignore = write(gate_.descriptor(), "", 1);
  gate_ = {};
}

void ProgramProcess::update() noexcept {
  for (int status = 0;
       !wait_status_ && waitpid(pid_, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0;) {
    stop_signal_ = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
    if (WIFEXITED(status) || WIFSIGNALED(status)) wait_status_ = status;
  }
}

int exit_code_of(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

void act_on_signal(int signal) noexcept {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  std::signal(signal, SIG_DFL);
  raise(signal);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

void exit_with(int wait_status) noexcept {
  if (WIFSIGNALED(wait_status)) {
    prctl(PR_SET_DUMPABLE, 0);  // a core file of this process would replace the program's
    act_on_signal(WTERMSIG(wait_status));
  }
  _exit(exit_code_of(wait_status));
}

}  // namespace rankbar::cli
