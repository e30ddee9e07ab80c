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

/// Python's frames, below the native calls that they have made. The two are taken one after the
/// other, so the native ones are shown only if the thread `has_stayed` where it is, or is in MPI.
RankStack shown_stack(const NativeStack& native, bool has_stayed, std::vector<StackFrame> python);

/// Whether it is in one of torch's calls that involve other ranks.
bool is_in_torch_call(const RankStack& stack);

/// Equal stacks give equal bytes.
std::string encode(const RankStack& stack);
/// Throws std::runtime_error.
RankStack decode_stack(std::string_view bytes);

}  // namespace rankbar::detail
