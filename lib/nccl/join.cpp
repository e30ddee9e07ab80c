#include "job/join.hpp"

#include "nccl/nccl_relay.hpp"
#include "rankbar/nccl.hpp"

namespace rankbar::nccl {

Job join(ncclComm_t comm, const Settings& settings) {
  if (comm == nullptr) throw Error("rankbar::nccl::join was given a null communicator");
  return detail::join_relay(
      [&](double patience) { return detail::make_nccl_relay(comm, patience); }, settings);
}

void step(const Job& job, cudaStream_t stream) noexcept { detail::application_step(job, stream); }

}  // namespace rankbar::nccl
