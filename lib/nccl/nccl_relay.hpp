#pragma once

#include <nccl.h>

#include <memory>

#include "transport/relay.hpp"

namespace rankbar::detail {

/// Collective. Works on a split of `comm`. Null if another rank cannot take part, and says why.
std::shared_ptr<Relay> make_nccl_relay(ncclComm_t comm, double patience);

}  // namespace rankbar::detail
