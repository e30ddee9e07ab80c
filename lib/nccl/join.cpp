#include "api/join.hpp"

#include "nccl/nccl_transport.hpp"
#include "rankbar/nccl.hpp"

namespace rankbar::nccl {

Job join(ncclComm_t comm, const Settings& settings) {
  if (comm == nullptr) throw Error("rankbar::nccl::join was given a null communicator");
  return detail::join_on_stream(
      [&](double timeout) { return detail::make_nccl_transport(comm, timeout); }, settings);
}

void step(const Job& job, cudaStream_t stream) noexcept { detail::application_step(job, stream); }

}  // namespace rankbar::nccl
