#pragma once

// For a program that uses rankbar itself, and may also have been started by `rankbar run`.

namespace rankbar::detail {

/// Tells `rankbar run` that this program shows its own progress. Only on the application's thread.
void announce_own_job();

/// For a scope, keeps this thread's MPI calls from being recorded as the program's.
class UnrecordedMpiCalls {
 public:
  UnrecordedMpiCalls() noexcept;
  UnrecordedMpiCalls(const UnrecordedMpiCalls&) = delete;
  UnrecordedMpiCalls& operator=(const UnrecordedMpiCalls&) = delete;
  ~UnrecordedMpiCalls();
};

}  // namespace rankbar::detail
