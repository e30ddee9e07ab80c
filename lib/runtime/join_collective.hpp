// Joining for ranks that have a collective of their own, MPI's or NCCL's, for the handshake.

#pragma once

#include <functional>
#include <memory>

#include "rankbar/settings.hpp"
#include "rounds/stream/stream_transport.hpp"
#include "rounds/transport.hpp"

namespace rankbar::detail {

class Engine;

// Both give null, after a fault with a warning, if the job is to go on without rankbar.

std::shared_ptr<Engine> start_on_rounds(std::unique_ptr<Transport> transport,
                                        const Settings& settings);

/// Collective. Is given the seconds for which the handshake may wait, and gives null if another
/// rank has said why not.
using MakeStreamTransport = std::function<std::shared_ptr<StreamTransport>(double timeout)>;

std::shared_ptr<Engine> start_on_stream(const MakeStreamTransport& make, const Settings& settings);

}  // namespace rankbar::detail
