#pragma once

// What a transport's library needs from the core. It is exported for those libraries alone, and
// may change in any release.

#include <memory>

#include "rankbar/job.hpp"
#include "transport/transport.hpp"

namespace rankbar::detail {

/// Collective. Makes the handshake and starts the Job; after a fault, one that does nothing.
RANKBAR_API Job join(std::unique_ptr<Transport> transport, const Settings& settings);

/// Closes every Job from `join` that is still open, for a library that is about to shut down under
/// them.
RANKBAR_API void close_open_jobs() noexcept;

}  // namespace rankbar::detail
