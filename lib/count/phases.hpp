#pragma once

// Phases belong to the process, not to a Job, so there is one table per process. It records the
// phase of the thread that joined the job. If that thread marks no phases, it records that of one
// other thread at a time.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rankbar/phase.hpp"
#include "record/label.hpp"

namespace rankbar::detail::phases {

void follow_this_thread() noexcept;

/// Takes no lock once the name is known. Returns nothing if the name or the table exceeds a limit.
std::optional<std::uint32_t> index_of(std::string_view name);

/// The cell for this thread's phase, or null while another thread's phase is being recorded.
PhaseCell* claim() noexcept;
/// Puts back the phase that was in the cell before.
void release(PhaseCell& cell, std::uint32_t outer) noexcept;

/// The names from index `first` on. There are none until a phase has been entered.
std::vector<std::string> names_from(std::size_t first);
std::uint32_t present() noexcept;

}  // namespace rankbar::detail::phases
