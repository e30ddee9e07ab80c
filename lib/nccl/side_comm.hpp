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
  /// For any thread, but not concurrently with `destroy` or `abort`. Makes no CUDA call.
  ncclResult_t state() const;

  void destroy() noexcept;
  /// Also ends the kernels that are waiting for a peer.
  void abort() noexcept;

 private:
  std::timed_mutex in_use_;
  std::atomic<ncclComm_t> comm_{nullptr};  // cleared by whoever ends it, read by any thread
};

}  // namespace rankbar::detail
