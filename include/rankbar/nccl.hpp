#pragma once

#include <nccl.h>

#include "rankbar/rankbar.hpp"

// For a job that has NCCL and nothing else; one with MPI or a shared directory should prefer those.
// See docs/gpu.md.
namespace rankbar::nccl {

/// Collective over `comm`, which it splits, so nothing may be outstanding on it. Every rank must
/// call `close()` on the Job. Throws Error if `comm` is null.
[[nodiscard]] RANKBAR_API Job join(ncclComm_t comm, const Settings& settings = {});

/// Every rank must call it equally often and at the same place among its NCCL calls, outside any
/// group or graph capture. Some of the calls enqueue an exchange of progress on `stream`. It does
/// nothing for a Job that is not from `nccl::join`.
RANKBAR_API void step(const Job& job, cudaStream_t stream) noexcept;

}  // namespace rankbar::nccl
