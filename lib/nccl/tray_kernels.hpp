#pragma once

#include <cuda_runtime_api.h>

#include "transport/tray.hpp"

namespace rankbar::detail {

/// An exchange in a GPU's own memory. It is reduced in place: from its start to the end of the
/// Load's peaks by maximum, and the Load's sums by sum.
struct Cargo {
  static constexpr int peak_words = 3 + Load::peak_words;

  Tray::Word highest_turn;
  Tray::Word lowest_turn;  // inverted
  Tray::Word wish;
  Tray::Word load[Tray::load_words];

  // This GPU's own.
  Tray::Word delivered;
  Tray::Word exchanges;
};

// Both pointers are the device's.
cudaError_t launch_pick_up(Tray* tray, Cargo* cargo, Ballot ballot, cudaStream_t stream);
cudaError_t launch_deliver(Tray* tray, Cargo* cargo, Ballot ballot, cudaStream_t stream);

}  // namespace rankbar::detail
