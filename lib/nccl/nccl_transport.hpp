#pragma once

#include <nccl.h>

#include <memory>

#include "rounds/stream/stream_transport.hpp"

namespace rankbar::detail {

/// Collective. Works on a split of `comm`. Null if another rank failed; that rank reports why.
std::shared_ptr<StreamTransport> make_nccl_transport(ncclComm_t comm, double timeout);

}  // namespace rankbar::detail
