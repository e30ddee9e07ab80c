#pragma once

#include <map>
#include <string>
#include <tuple>

#include "stacks/native_stack.hpp"

namespace rankbar::detail {

/// By a file, an offset in it, and whether lines were wanted. Ranks that stand at the same places
/// need no second look at the debug information.
using KnownFrames =
    std::map<std::tuple<std::string, std::uint64_t, bool>, std::vector<NativeFrame>>;

/// Throws std::runtime_error.
NativeStack stack_of(const ThreadCopy& copy, KnownFrames& known);

}  // namespace rankbar::detail
