#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <span>
#include <string>

#include "record/record.hpp"

namespace rankbar::detail {

/// Which of a rank's threads may call its Transport.
enum class Callers {
  any_thread,    // rankbar's own thread does the rounds
  joiner,        // only the thread that joined: inside add(), bar(), finish() and poll()
  explicit_poll  // any thread, but only when the program says so, in poll()
};

/// Thrown when another rank has abandoned the transport. That rank has printed the reason.
class RANKBAR_API PeerAbandoned : public std::exception {};

/// What joining needs of a side channel. Any call may throw, after which only `abandon` is called.
class Collectives {
 public:
  virtual ~Collectives() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual Callers callers() const = 0;

  // The handshake. These are collective, and wait.
  virtual void all_max(std::span<std::uint64_t> words) = 0;
  virtual void broadcast(std::span<std::byte> from_rank_0) = 0;
  /// On rank 0, every rank's bytes in order; elsewhere nothing.
  virtual std::string gather(std::span<const std::byte> own) = 0;

  /// Gives up after a fault, and tries to make the other ranks' calls throw rather than wait.
  virtual void abandon() noexcept = 0;
};

/// A side channel that can reduce Records. One thread calls it at a time, and no call waits.
class Transport : public Collectives {
 public:
  /// One round at a time.
  virtual void start_round(Pages own) = 0;
  /// The merge of all ranks' Records once it has arrived, else null. Valid until the next round.
  virtual const Pages* poll_round() = 0;
};

}  // namespace rankbar::detail
