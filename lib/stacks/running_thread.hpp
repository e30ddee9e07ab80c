#pragma once

// The two ways to get the registers of a thread that is running. Both give nothing if they have
// no copy this time, and throw std::system_error if the system forbids them.

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "os/file.hpp"
#include "os/mappings.hpp"
#include "stacks/thread_copy.hpp"

namespace rankbar::detail {

/// Reads a process's stacks.
class StackMemory {
 public:
  static constexpr std::size_t most_bytes = std::size_t{8} << 20;

  /// Throws std::system_error.
  explicit StackMemory(pid_t process);

  /// How much of the stack is above `address`. What lies past its mapping could be a device.
  std::size_t size_from(std::uint64_t address) const;
  /// Returns how many bytes it has read. It only makes system calls.
  std::size_t read(std::uint64_t address, char* into) const;
  std::string read(std::uint64_t address) const;

 private:
  std::vector<Mapping> mappings_;
  File file_;
};

/// How often a running thread is checked for having blocked.
inline constexpr int milliseconds_between_checks = 2;
/// In seconds, for all attempts together. On a busy core, a thread that yields runs for only
/// microseconds in a second, so a sample of it is slow to come.
inline constexpr double longest_wait_for_a_copy = 4;

using CopyIfBlocked = std::function<std::optional<ThreadCopy>()>;

/// Takes one sample, as a profiler does. The thread does not stop. If it blocks first, that copy is
/// returned: a thread that mostly sleeps counts as running while it waits for a core, and a sample
/// would show the few instructions between its sleeps.
std::optional<ThreadCopy> sample_with_perf(pid_t thread, const StackMemory& memory,
                                           const CopyIfBlocked& copy_if_blocked);

/// Stops the thread while its stack is copied. As a signal would, that may end a system call early.
std::optional<ThreadCopy> stop_with_ptrace(pid_t thread, std::shared_ptr<const StackMemory> memory);

}  // namespace rankbar::detail
