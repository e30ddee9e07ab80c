#pragma once

#include <chrono>
#include <stdexcept>
#include <string>
#include <thread>

#include "os/clock.hpp"
#include "rounds/stream/staging_buffer.hpp"
#include "rounds/transport.hpp"

namespace rankbar::detail {

/// A cudaStream_t, opaque to the core.
using Stream = void*;

/// A side channel whose exchanges run on a GPU, in the application's stream order. Any call may
/// throw. Only the first three may be made on rankbar's thread.
class StreamTransport : public Collectives {
 public:
  /// Valid as long as the StreamTransport.
  virtual StagingBuffer& staging() = 0;
  virtual std::string bus_id() const = 0;
  /// Throws if the channel has failed in the background.
  virtual void check_health() = 0;

  virtual bool capturing(Stream stream) = 0;
  /// Does not wait. Exchanges run in the order that they were enqueued in, whatever their streams.
  virtual void enqueue(Stream stream, PeriodProposal proposal) = 0;
  virtual Stream own_stream() = 0;
  /// Whether every exchange has run.
  virtual bool idle() = 0;

  /// Collective; frees the channel once it is idle. The alternative is `abandon`, which also aborts
  /// this rank's pending exchanges, may run concurrently with any other call, and may block.
  virtual void release() noexcept = 0;
};

/// Polls, so that it throws when the channel fails, where a synchronising call would hang. A peer's
/// failure may never be reported, so it also throws after `timeout` seconds.
inline void wait_until_idle(StreamTransport& transport, double timeout) {
  for (const Stopwatch waited{}; !transport.idle();) {
    transport.check_health();
    if (waited.seconds() > timeout) {
      if (transport.rank() != 0) throw PeerAbandoned();
      throw std::runtime_error("joining has waited too long for a rank that has failed");
    }
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

}  // namespace rankbar::detail
