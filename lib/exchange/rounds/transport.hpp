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

/// The first byte of a point-to-point message.
enum class MessageType : char { report, request, answer_chunk, stop_request, stop_answer };

/// A side channel that can reduce Records. One thread calls it at a time, and no call waits.
class Transport : public Collectives {
 public:
  /// One round at a time.
  virtual void start_round(Pages own) = 0;
  /// The merge of all ranks' Records once it has arrived, else null. Valid until the next round.
  virtual const Pages* poll_round() = 0;

  /// Sends 1 to limits::message_bytes bytes, to rank 0 or from it.
  virtual void send(int to, std::string message) = 0;
  /// On rank 0: whether a rank had not received all its messages at the last call of `in_flight`.
  virtual bool is_sending_to(int rank) const = 0;
  virtual std::optional<std::string> receive() = 0;
  /// Messages that this rank has sent or has begun to receive, and that have not yet arrived.
  virtual std::size_t in_flight() = 0;
};

}  // namespace rankbar::detail
