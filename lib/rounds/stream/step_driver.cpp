#include "rounds/stream/step_driver.hpp"

#include "os/thread.hpp"
#include "rounds/stream/staging_access.hpp"

namespace rankbar::detail {

void StepDriver::advance(Stream stream) {
  if (transport_.capturing(stream)) {
    // A graph would run an exchange at every launch, also once the Job has closed.
    if (transport_.rank() != 0) return;
    return warn_("capture",
                 "nccl::step does nothing while its stream is being captured; call it "
                 "after each launch of the graph");
  }
  has_stepped_ = true;
  if (const auto vote = schedule_.awaited_vote()) {
    StagingBuffer& staging = transport_.staging();
    for (Wakeup nap; read_word(staging.vote) != *vote; nap.sleep(0.0005)) {
      if (off_) return;
      transport_.idle();  // throws if the GPU has failed, and so will never get there
    }
    schedule_.adopt(read_word(staging.period));
  }
  if (const auto proposal = schedule_.step(clock_.seconds())) transport_.enqueue(stream, *proposal);
}

void StepDriver::step(Stream stream) noexcept {
  const std::lock_guard lock(mutex_);
  if (off_) return;
  try {
    advance(stream);
  } catch (const std::exception&) {
    fault_ = std::current_exception();
    faulted_ = off_ = true;
  }
}

void StepDriver::stop() {
  off_ = true;
  const std::lock_guard lock(mutex_);
}

void StepDriver::rethrow() const {
  if (faulted_) std::rethrow_exception(fault_);
}

}  // namespace rankbar::detail
