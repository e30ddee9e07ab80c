#include "nccl/side_comm.hpp"

#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

namespace rankbar::detail {
namespace {

ncclResult_t state_of(ncclComm_t comm) {
  ncclResult_t state = ncclSuccess;
  const ncclResult_t code = ncclCommGetAsyncError(comm, &state);
  return code == ncclSuccess ? state : code;
}

/// Waits for a call to end, or to be given up. The parent may be nonblocking, and so is ours if
/// NCCL_COMM_BLOCKING=0.
ncclResult_t outcome_of(ncclResult_t code, ncclComm_t comm, const std::atomic<bool>& is_given_up) {
  while (code == ncclInProgress && !is_given_up && (code = state_of(comm)) == ncclInProgress)
    std::this_thread::yield();
  return code;
}

/// As little of the GPU as NCCL allows: one block, and so one channel's buffers.
ncclConfig_t smallest_config() {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 1;  // or a step inside the program's group would make that group nonblocking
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
  check(outcome_of(code == ncclSuccess ? ncclInProgress : code, parent, is_given_up_),
        "ncclCommSplit");
  if (made == nullptr) return 0;
  comm_ = made;
  check(outcome_of(ncclInProgress, made, is_given_up_), "ncclCommSplit");
  int size = 0;
  check(ncclCommCount(made, &size), "ncclCommCount");
  return size;
}

void SideComm::run(const char* name, const std::function<ncclResult_t(ncclComm_t)>& calls) {
  const std::lock_guard lock(in_use_);
  const ncclResult_t code =
      comm_ == nullptr ? ncclInProgress : outcome_of(calls(comm_), comm_, is_given_up_);
  if (code == ncclInProgress) throw std::runtime_error("the communicator has been given up");
  check(code, name);
}

ncclResult_t SideComm::state() {
  const std::unique_lock lock(in_use_, std::try_to_lock);
  if (!lock) return ncclInProgress;
  return comm_ == nullptr ? ncclSuccess : state_of(comm_);
}

void SideComm::destroy() noexcept {
  const std::lock_guard lock(in_use_);
  if (ncclComm_t comm = std::exchange(comm_, nullptr)) ncclCommDestroy(comm);
}

void SideComm::abort() noexcept {
  is_given_up_ = true;
  const std::lock_guard lock(in_use_);
  if (ncclComm_t comm = std::exchange(comm_, nullptr)) ncclCommAbort(comm);
}

}  // namespace rankbar::detail
