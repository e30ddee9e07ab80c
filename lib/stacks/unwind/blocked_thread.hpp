#pragma once

#include "stacks/unwind/walker.hpp"

namespace rankbar::detail {

/// Of a blocked thread Linux shows only the stack pointer and the program counter, so a walk may
/// end for lack of another register. This searches the stack for the rest of such a walk. It
/// returns `start` unless it finds a chain of calls that reaches the outermost function.
Walk complete_blocked_walk(const Walk& start, Walker& walker, const Modules& modules);

}  // namespace rankbar::detail
