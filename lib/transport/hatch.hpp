#pragma once

// The host's side of a Tray.

#include <atomic>
#include <optional>

#include "transport/tray.hpp"

namespace rankbar::detail {

/// What the GPU wrote before this word is then there too.
inline Tray::Word read_word(Tray::Word& word) {
  return std::atomic_ref(word).load(std::memory_order_acquire);
}

/// Takes the place of the Load that was out. One thread at a time.
void put_out(Tray& tray, Tray::Word turn, const Load& load);

/// All ranks' Loads of that turn, reduced, once they have come.
std::optional<Load> take_in(Tray& tray, Tray::Word turn);

}  // namespace rankbar::detail
