#pragma once

#include <nccl.h>

#include <atomic>
#include <functional>
#include <mutex>

namespace rankbar::detail {

/// Throws std::runtime_error with NCCL's error string.
void check(ncclResult_t code, const char* call);

/// Owns rankbar's communicator. Only `destroy` and `abort` free it, since either may take long.
class SideComm {
 public:
  SideComm() = default;
  SideComm(const SideComm&) = delete;
  SideComm& operator=(const SideComm&) = delete;

  /// Collective. Returns the new communicator's size; a rank that is not `willing` is left out.
  int split(ncclComm_t parent, int rank, bool willing);

  /// Invokes `calls` on the communicator, and returns once its NCCL calls are enqueued.
  void run(const char* name, const std::function<ncclResult_t(ncclComm_t)>& calls);
  /// For any thread. Makes no CUDA call, and gives ncclInProgress while another call is running.
  ncclResult_t state();

  void destroy() noexcept;
  /// Also ends the kernels that are waiting for a peer. It waits for a call that is inside NCCL.
  void abort() noexcept;

 private:
  /// NCCL allows one thread at a time on a communicator, also to read its state or to abort it.
  std::mutex in_use_;
  ncclComm_t comm_ = nullptr;
  std::atomic<bool> is_given_up_{false};  // set by `abort`, read by a `run` that is waiting
};

}  // namespace rankbar::detail
