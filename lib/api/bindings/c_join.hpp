#pragma once

// What each way to join needs, to be offered in C.

#include "rankbar/job.hpp"
#include "rankbar/rankbar.h"

namespace rankbar::detail::c {

/// A way to join, which may be collective and may throw.
class Joiner {
 public:
  virtual Job join(const Settings& settings) const = 0;

 protected:
  ~Joiner() = default;
};

/// Implements a C function that creates a job. `call` is its name, for error messages.
int make_job(const char* call, const Joiner& joiner, const rankbar_settings* settings,
             rankbar_job** job) noexcept;

}  // namespace rankbar::detail::c
