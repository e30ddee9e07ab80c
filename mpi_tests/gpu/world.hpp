#pragma once

// Ranks with NCCL between them and no launcher. Several may share a GPU.

#include <nccl.h>

#include <functional>

struct World {
  int rank = 0;
  int size = 1;
  bool shares_a_gpu = false;
  ncclComm_t comm = nullptr;
  cudaStream_t stream = nullptr;

  /// Over all ranks, as a trainer's own collective. Waits for the stream.
  double sum(double own) const;
  /// The same, but only enqueued.
  void allreduce() const;

  double* word = nullptr;
};

/// CTest's code for a test that was skipped.
inline constexpr int no_gpu = 77;

/// Runs `body` in `size` processes, and returns 0, `no_gpu`, or the first failure. CUDA must not
/// have been used yet.
int run_ranks(int size, const std::function<int(World&)>& body);

/// Ends the process unless the call of CUDA's or NCCL's succeeded.
void must(int code, const char* file = __builtin_FILE(), int line = __builtin_LINE());
