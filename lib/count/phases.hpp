#pragma once

// A phase is what the process is doing, whichever Job asks, so there is one table for the process.
// It follows the thread that joined or, if that one marks no phases, whichever other thread is in
// one.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rankbar/phase.hpp"
#include "record/label.hpp"

namespace rankbar::detail::phases {

void follow_this_thread() noexcept;

/// Takes no lock once the name is known. Nothing past a limit.
std::optional<std::uint32_t> index_of(std::string_view name);

/// The cell that this thread may mark, or null while the table follows another.
PhaseCell* claim() noexcept;
/// Puts back the phase that was in the cell before.
void release(PhaseCell& cell, std::uint32_t outer) noexcept;

/// The names from index `first` on. There are none until a phase has been entered.
std::vector<std::string> names_from(std::size_t first);
std::uint32_t present() noexcept;

}  // namespace rankbar::detail::phases
