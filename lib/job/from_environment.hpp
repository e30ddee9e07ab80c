#pragma once

#include "rankbar/job.hpp"

namespace rankbar::detail {

/// How long rank 0 waits, at close, for the ranks that have not closed.
enum class Waits {
  while_they_live,
  while_they_advance  // for callers who never agreed to a collective close, and may be awaited
};

Job join_environment(const Settings& settings, Waits waits);

}  // namespace rankbar::detail
