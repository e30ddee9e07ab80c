#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "link/exchange.hpp"
#include "os/clock.hpp"
#include "rounds/stream/step_schedule.hpp"
#include "rounds/stream/stream_transport.hpp"

namespace rankbar::detail {

/// Puts a StreamTransport's exchanges into the application's streams, on the application's threads.
class StepDriver {
 public:
  StepDriver(StreamTransport& transport, Warn warn, double interval)
      : transport_(transport), warn_(std::move(warn)), schedule_(interval) {}

  void step(Stream stream) noexcept;
  /// Waits for a step that is under way, and makes later ones do nothing.
  void stop();

  // These three never wait, and are for any thread.
  /// Later steps do nothing, and one that is waiting for a vote gives up.
  void give_up() { off_ = true; }
  bool has_stepped() const { return has_stepped_; }
  /// Throws what went wrong in a step, if anything did.
  void rethrow() const;

 private:
  void advance(Stream stream);

  StreamTransport& transport_;
  const Warn warn_;
  const Stopwatch clock_{};
  std::mutex mutex_;  // guards the schedule, and keeps exchanges in its order
  StepSchedule schedule_;
  std::exception_ptr fault_;              // written once, before `faulted_`
  std::atomic<bool> faulted_{false};      // set by a step, read by any thread
  std::atomic<bool> has_stepped_{false};  // the same
  std::atomic<bool> off_{false};          // set by any thread, read by steps
};

}  // namespace rankbar::detail
