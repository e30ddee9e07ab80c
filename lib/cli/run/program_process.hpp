#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "system/child.hpp"

namespace rankbar::cli {

using Variable = std::pair<std::string, std::string>;

/// Starts the program, and gives it each signal as often as it would get it without a parent.
///
/// The program stays in this process's group. A launcher may signal the whole group, or every
/// process of the job, or only this one, and the receiver cannot tell which. So a second child,
/// which does nothing else, says whether it got the signal too. If it did, so did the program.
class ProgramProcess {
 public:
  /// Blocks all signals. Call it before any thread starts. Throws std::system_error.
  ProgramProcess();
  ProgramProcess(const ProgramProcess&) = delete;
  ProgramProcess& operator=(const ProgramProcess&) = delete;
  /// Gives the signals back as they were.
  ~ProgramProcess();

  /// `outputs` pairs a descriptor of ours with the number that it gets in the program. If the
  /// program cannot be executed, the child says why and exits as a shell would. Throws
  /// std::system_error.
  void start(const detail::Strings& command, const std::vector<Variable>& variables,
             const std::vector<std::pair<int, int>>& outputs);
  pid_t pid() const { return pid_; }

  /// Waits up to `seconds` for one signal, and deals with it. Returns it, or 0. Takes no lock.
  int handle_signal(double seconds) noexcept;
  bool is_stopped() const { return is_stopped_; }
  /// Whether a signal has come that asks the job to end.
  bool was_told_to_end() const { return was_told_to_end_; }
  /// Once the program has ended: its exit code, or 128 plus its signal.
  std::optional<int> exit_code() const;
  /// Ends this process with the program's exit code, or by its signal.
  [[noreturn]] void exit_alike() noexcept;

 private:
  void restore_signals() const noexcept;
  void end_listener() noexcept;
  bool listener_got(int signal) const noexcept;
  void forward(int signal) noexcept;
  bool has_left_the_group() const noexcept;
  void reap() noexcept;

  sigset_t mask_before_{};
  struct sigaction child_action_before_ {};
  pid_t listener_ = 0;
  detail::File to_listener_;
  pid_t pid_ = 0;
  std::optional<int> wait_status_;
  bool is_stopped_ = false;
  bool was_told_to_end_ = false;
  bool was_told_to_stop_ = false;  // by job control
};

/// Replaces this process with the program, or says why not and exits with 127 or 126.
[[noreturn]] void execute(const detail::Strings& command);

}  // namespace rankbar::cli
