#pragma once

#include <array>
#include <string_view>

#include "rankbar/status.hpp"

namespace rankbar::detail {

// In the order of their enums.
inline constexpr std::array<std::string_view, 6> state_names{"running", "idle",  "done",
                                                             "failed",  "stale", "stopped"};
inline constexpr std::array<std::string_view, 3> work_names{"shard", "queue", "lockstep"};

constexpr std::string_view name_of(State state) {
  return state_names.at(static_cast<std::size_t>(state));
}
/// For a Status or a BarStatus. An unknown state, as read from a file, may be any text.
template <class HasState>
std::string_view state_name_of(const HasState& status) {
  return status.unknown_state.empty() ? name_of(status.state) : status.unknown_state;
}
constexpr std::string_view name_of(Work work) {
  return work_names.at(static_cast<std::size_t>(work));
}

}  // namespace rankbar::detail
