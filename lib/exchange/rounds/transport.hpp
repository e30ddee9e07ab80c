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
  explicit_poll  // any thread, but only when the application says so, in poll()
};

/// Thrown on the other ranks when one has abandoned the transport, and has said why itself.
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

/// A side channel that can reduce Records. One thread calls it at a time.
class Transport : public Collectives {
 public:
  // Rounds, one at a time. Neither call waits.
  virtual void start_round(Pages own) = 0;
  /// The merge of all ranks' Records once it has arrived, else null. Valid until the next round.
  virtual const Pages* poll_round() = 0;

  // Direct reports to rank 0, of at most limits::message_bytes. None of these calls waits.
  virtual void send(std::string report) = 0;
  /// Every rank calls it now and then, though only rank 0 gets reports.
  virtual std::optional<std::string> receive() = 0;
  /// Reports that rank 0 has not yet taken; on rank 0, those it has not got all of.
  virtual std::size_t in_flight() = 0;
};

}  // namespace rankbar::detail
