#pragma once

// The calls in which a rank can be seen to wait. A call's number is its place in `call_names`.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "preload/mpi_calls.h"

namespace rankbar::detail {

#define RANKBAR_CALL_NAME(name, count, meaning) "MPI_" #name,
/// MPI's come first, in the order of the preloaded library. Torch's follow.
inline constexpr auto call_names =
    std::to_array<std::string_view>({"",
                                     RANKBAR_MPI_CALLS(RANKBAR_CALL_NAME) "send",
                                     "recv",
                                     "wait",
                                     "torch.distributed",
                                     "a collective on the GPU",
                                     "backward",
                                     "init_process_group",
                                     "wait_tensor",
                                     "DistributedDataParallel",
                                     "barrier",
                                     "monitored_barrier",
                                     "broadcast",
                                     "all_reduce",
                                     "reduce",
                                     "all_gather",
                                     "all_gather_into_tensor",
                                     "gather",
                                     "scatter",
                                     "reduce_scatter",
                                     "reduce_scatter_tensor",
                                     "all_to_all",
                                     "all_to_all_single"});
#undef RANKBAR_CALL_NAME

/// Zero for a name that is not in the list.
constexpr std::uint32_t call_number(std::string_view name) {
  const auto* found = std::ranges::find(call_names, name);
  return found == call_names.end() ? 0 : static_cast<std::uint32_t>(found - call_names.begin());
}

constexpr std::string_view call_name(std::int64_t call) {
  return call >= 0 && call < std::ssize(call_names) ? call_names[static_cast<std::size_t>(call)]
                                                    : "";
}

/// Whether the call waits for a whole group of ranks, and not for one message.
constexpr bool is_collective(std::int64_t call) {
#define RANKBAR_MEANING(name, count, meaning) #meaning,
  constexpr auto meanings =
      std::to_array<std::string_view>({"", RANKBAR_MPI_CALLS(RANKBAR_MEANING)});
#undef RANKBAR_MEANING
  if (call >= 0 && call < std::ssize(meanings)) {
    const std::string_view meaning = meanings[static_cast<std::size_t>(call)];
    return meaning == "COLLECTIVE" || meaning == "SETS_UP";
  }
  return call >= call_number("backward") && call < std::ssize(call_names);
}

}  // namespace rankbar::detail
