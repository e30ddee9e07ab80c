#include "nccl/side_comm.hpp"

#include <chrono>
#include <stdexcept>
#include <string>
#include <thread>

namespace rankbar::detail {
namespace {

using namespace std::chrono_literals;

ncclResult_t state_of(ncclComm_t comm) {
  ncclResult_t state = ncclSuccess;
  const ncclResult_t code = ncclCommGetAsyncError(comm, &state);
  return code == ncclSuccess ? state : code;
}

/// Waits for a call to end. The parent may be nonblocking, and so is ours if NCCL_COMM_BLOCKING=0.
ncclResult_t outcome_of(ncclResult_t code, ncclComm_t comm) {
  while (code == ncclInProgress && (code = state_of(comm)) == ncclInProgress)
    std::this_thread::yield();
  return code;
}

/// As little of the GPU as NCCL allows: one block, and so one channel's buffers.
ncclConfig_t smallest_config() {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 1;
  config.minCTAs = 1;
  config.maxCTAs = 1;
  config.cgaClusterSize = 0;
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 27, 0)
  config.commName = "rankbar";
  config.collnetEnable = 0;
#endif
  return config;
}

}  // namespace

void check(ncclResult_t code, const char* call) {
  if (code == ncclSuccess) return;
  throw std::runtime_error(std::string(call) + " failed: " + ncclGetErrorString(code));
}

int SideComm::split(ncclComm_t parent, int rank, bool willing) {
  ncclConfig_t config = smallest_config();
  ncclComm_t made = nullptr;
  const ncclResult_t code =
      ncclCommSplit(parent, willing ? 0 : NCCL_SPLIT_NOCOLOR, rank, &made, &config);
  // If the parent is nonblocking, `made` is set only once the parent is ready again.
  check(outcome_of(code == ncclSuccess ? ncclInProgress : code, parent), "ncclCommSplit");
  if (made == nullptr) return 0;
  comm_ = made;
  check(outcome_of(ncclInProgress, made), "ncclCommSplit");
  int size = 0;
  check(ncclCommCount(made, &size), "ncclCommCount");
  return size;
}

void SideComm::run(const char* name, const std::function<ncclResult_t(ncclComm_t)>& calls) {
  const std::lock_guard lock(in_use_);
  ncclComm_t comm = comm_;
  if (comm == nullptr) throw std::runtime_error("the communicator has been given up");
  check(outcome_of(calls(comm), comm), name);
}

ncclResult_t SideComm::state() const {
  ncclComm_t comm = comm_;
  return comm == nullptr ? ncclSuccess : state_of(comm);
}

void SideComm::destroy() noexcept {
  const std::lock_guard lock(in_use_);
  if (ncclComm_t comm = comm_.exchange(nullptr)) ncclCommDestroy(comm);
}

void SideComm::abort() noexcept {
  // A call that holds the lock this long is blocked by a kernel that only the abort can end. The
  // system clock is used because ThreadSanitizer misses timed locks on the steady clock.
  const std::unique_lock lock(in_use_, std::chrono::system_clock::now() + 2s);
  if (ncclComm_t comm = comm_.exchange(nullptr)) ncclCommAbort(comm);
}

}  // namespace rankbar::detail
