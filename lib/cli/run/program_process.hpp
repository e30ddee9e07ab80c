#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "os/child.hpp"

namespace rankbar::cli {

using Variable = std::pair<std::string, std::string>;

/// The program, as its parent sees it. It stays in this process's group.
class ProgramProcess {
 public:
  /// Blocks all signals of this process.
  ProgramProcess();
  ProgramProcess(const ProgramProcess&) = delete;
  ProgramProcess& operator=(const ProgramProcess&) = delete;
  /// Ends a child that was never released, and gives the signals back as they were.
  ~ProgramProcess();

  /// Forks the child, which waits for `release`. `outputs` pairs a descriptor of ours with the
  /// number that it gets in the program. Throws std::system_error.
  void prepare(const detail::Strings& command, const std::vector<Variable>& variables,
               const std::vector<std::pair<int, int>>& outputs);
  /// If the program cannot be executed, the child says why and exits as a shell would.
  void release() noexcept;
  pid_t pid() const { return pid_; }

  /// Learns what has become of the program. Never waits.
  void update() noexcept;
  /// Zero unless the program is stopped.
  int stop_signal() const { return stop_signal_; }
  /// Once the program has ended: its status, as waitpid gives it.
  std::optional<int> wait_status() const { return wait_status_; }

 private:
  void restore_signals() const noexcept;

  sigset_t mask_before_{};
  struct sigaction child_action_before_ {};
  pid_t pid_ = 0;
  detail::File gate_;
  std::optional<int> wait_status_;
  int stop_signal_ = 0;
};

/// The exit code of a wait status, or 128 plus its signal.
int exit_code_of(int wait_status);
/// Ends this process with that exit code, or by that signal.
[[noreturn]] void exit_with(int wait_status) noexcept;
/// Has a signal's default action stop or end this process, though the signal is blocked.
void act_on_signal(int signal) noexcept;
/// Replaces this process with the program, or says why not and exits with 127 or 126.
[[noreturn]] void execute(const detail::Strings& command);

}  // namespace rankbar::cli
