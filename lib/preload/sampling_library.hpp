#pragma once

// For a program that uses rankbar itself. The sampling library is in its process if it links
// rankbar::sampling, or was started by `rankbar run`.

#include <optional>

#include "preload/page.h"
#include "rankbar/api.hpp"

namespace rankbar::detail {

/// Looks for the library, and tells any `rankbar run` that this program shows its own progress.
/// Only on the application's thread.
RANKBAR_API void announce_own_job();

/// A copy, which is empty without the library.
RankbarPage own_page();

/// For a scope, keeps this thread's MPI calls from being recorded as the program's.
class UnrecordedMpiCalls {
 public:
  UnrecordedMpiCalls() noexcept;
  UnrecordedMpiCalls(const UnrecordedMpiCalls&) = delete;
  UnrecordedMpiCalls& operator=(const UnrecordedMpiCalls&) = delete;
  ~UnrecordedMpiCalls();
};

}  // namespace rankbar::detail
