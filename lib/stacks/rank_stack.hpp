#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "stacks/native_stack.hpp"

namespace rankbar::detail {

/// One rank's call stack, as it is shown.
struct RankStack {
  std::vector<StackFrame> frames;  // the innermost comes first
  std::string note;                // what is missing, and why

  void add_note(std::string_view more);
  /// Whether its frames reach from the innermost to `main`.
  bool is_whole() const;
};

/// Leaves out rankbar's own frames, what is inside MPI and the C library, and what calls `main`.
RankStack shown_stack(const NativeStack& native);

/// Python's frames, below the native call that they wait in, if they do.
RankStack shown_stack(const NativeStack& native, bool is_blocked, std::vector<StackFrame> python);

/// Equal stacks give equal bytes.
std::string encode(const RankStack& stack);
/// Throws std::runtime_error.
RankStack decode_stack(std::string_view bytes);

}  // namespace rankbar::detail
