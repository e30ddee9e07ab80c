#pragma once

// What the doubles share. A stream is a thread that does its work in order.

#include <cuda_runtime_api.h>

#include <functional>

namespace doubles {

/// Counts the call, and returns whether it should succeed. Ends the process if the call comes from
/// rankbar's own thread.
bool admit(const char* name);

/// Runs the work after all that is in the stream or, during a capture, at each launch of the graph.
cudaError_t enqueue(const char* name, cudaStream_t stream, std::function<void()> work);

}  // namespace doubles
