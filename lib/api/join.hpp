#pragma once

// What a transport needs from the core. What is exported is for NCCL's library alone, and may
// change in any release.

#include <functional>
#include <memory>

#include "rankbar/job.hpp"
#include "runtime/join_collective.hpp"

namespace rankbar::detail {

/// Collective. Makes the handshake and starts the Job; after a fault, one that does nothing.
Job join(std::unique_ptr<Transport> transport, const Settings& settings);

/// As `join`, over a StreamTransport.
RANKBAR_API Job join_on_stream(const MakeStreamTransport& make, const Settings& settings);
/// Does nothing unless the Job is from `join_on_stream`.
RANKBAR_API void application_step(const Job& job, Stream stream) noexcept;

/// Closes every Job from `join` that is still open, for a library that is about to shut down under
/// them.
void close_open_jobs() noexcept;

}  // namespace rankbar::detail
