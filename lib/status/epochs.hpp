#pragma once

#include <rankbar/status.hpp>

namespace rankbar::detail {

/// A running bar whose label reads "Epoch 1/4" is one of that many passes. This gives the job the
/// ETA of all of them.
void add_eta_of_all_epochs(Status& status);

}  // namespace rankbar::detail
