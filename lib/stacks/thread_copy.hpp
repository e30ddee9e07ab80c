#pragma once

#include <sys/types.h>

#include <string>

#include "stacks/registers.hpp"

namespace rankbar::detail {

/// A thread's registers and the memory of its stack, at one moment. For x86-64 and ARM64.
struct ThreadCopy {
  struct State {
    pid_t process = 0;
    /// Then only the stack pointer and the program counter are known.
    bool is_blocked = false;
    /// Then only the program counter is known, and is a return address.
    bool is_call_site = false;
    /// For whoever unwinds it. Files and lines take most of the time.
    bool wants_lines = true;
    /// Then there is no thread, and the answer has only the symbols of the process's Python.
    bool wants_python = false;
    registers::Values registers{};
  } state;
  std::string stack;  // from the stack pointer upwards
};

/// Whether a running thread may be stopped with ptrace, if there is no other way. The program can
/// notice that, so only the user can allow it.
enum class MayStop { no, yes };
/// Ends the reason for a stack that a stop would give.
inline constexpr std::string_view advice_to_force =
    "`rankbar stacks --force` stops it for a moment";

/// Sends no signal. Throws std::runtime_error, which says why there is no copy.
ThreadCopy copy_thread(pid_t process, pid_t thread, MayStop may_stop = MayStop::no);

}  // namespace rankbar::detail
