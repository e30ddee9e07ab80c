#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <string>

namespace rankbar::detail {

/// A thread's registers and the memory of its stack, at one moment. Only for x86-64.
struct ThreadCopy {
  // Registers have their numbers in DWARF.
  static constexpr std::size_t frame_pointer = 6;
  static constexpr std::size_t stack_pointer = 7;
  static constexpr std::size_t program_counter = 16;

  struct State {
    pid_t process = 0;
    /// Then only the stack pointer and the program counter are known.
    bool is_blocked = false;
    /// Then only the program counter is known, and is a return address.
    bool is_call_site = false;
    /// For whoever unwinds it. Files and lines take most of the time.
    bool wants_lines = true;
    std::array<std::uint64_t, 17> registers{};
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
