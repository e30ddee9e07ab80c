#include "job/conductor.hpp"

#include "system/thread.hpp"
#include "transport/hatch.hpp"

namespace rankbar::detail {

void Conductor::advance(Stream stream) {
  if (relay_.capturing(stream)) {
    // A graph would run an exchange at every launch, also once the Job has closed.
    if (relay_.rank() != 0) return;
    return console_->warn("capture",
                          "nccl::step does nothing while its stream is being captured; call it "
                          "after each launch of the graph");
  }
  has_stepped_ = true;
  if (const auto vote = timetable_.awaited_vote()) {
    Tray& tray = relay_.tray();
    for (Wakeup nap; read_word(tray.vote) != *vote; nap.sleep(0.0005)) {
      if (off_) return;
      relay_.idle();  // throws if the GPU has failed, and so will never get there
    }
    timetable_.adopt(read_word(tray.period));
  }
  if (const auto ballot = timetable_.step(clock_.seconds())) relay_.enqueue(stream, *ballot);
}

void Conductor::step(Stream stream) noexcept {
  const std::lock_guard lock(mutex_);
  if (off_) return;
  try {
    advance(stream);
  } catch (const std::exception&) {
    fault_ = std::current_exception();
    faulted_ = off_ = true;
  }
}

void Conductor::stop() {
  off_ = true;
  const std::lock_guard lock(mutex_);
}

void Conductor::rethrow() const {
  if (faulted_) std::rethrow_exception(fault_);
}

}  // namespace rankbar::detail
