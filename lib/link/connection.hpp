#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>

#include "link/datagram.hpp"
#include "os/clock.hpp"

namespace rankbar::detail {

enum class Delivery {
  confirmed,   // it is sent again until the peer has it, or a newer message takes its place
  best_effort  // it is sent once, if it fits one datagram
};

/// One end of the conversation between a rank and rank 0. It cuts messages into datagrams, repeats
/// those that are lost, and puts the peer's together again. It does no I/O, and has no lock.
class Connection {
 public:
  /// `own` has the fields that all of this end's datagrams share, and the sequence to start from.
  /// `first_retry` is the least time after which a datagram is taken to be lost.
  Connection(const Datagram::Header& own, double first_retry)
      : own_(own), first_retry_(first_retry) {}

  /// `message` is not empty. It takes the place of the last one on its topic.
  void send(Topic topic, std::string message, Delivery delivery);
  /// Whether the peer is known to have the last message.
  bool is_delivered(Topic topic) const { return !outgoing(topic).is_unconfirmed; }
  /// Whether more of it will be sent.
  bool is_sending(Topic topic) const { return outgoing(topic).send_at < never; }

  /// A datagram with no message, which asks for a reply.
  Datagram ping() { return next_datagram(true); }

  /// True only the first time that it sees this datagram.
  bool is_new(const Datagram& datagram);
  bool is_newest(const Datagram& datagram) const {
    return datagram.header.sequence == highest_sequence_;
  }
  /// For a new datagram. Returns the message that it completes, if any.
  std::optional<std::string> accept(const Datagram& datagram);

  /// Passes on the datagrams that are due, and returns when more will be.
  double flush(double now, const std::function<void(const Datagram&)>& transmit);

  std::uint64_t session() const { return own_.session; }

 private:
  struct Outgoing {
    std::string bytes;
    Datagram::Position confirmed;
    bool is_unconfirmed = false;
    bool wants_confirmation = false;
    double send_at = never;
    double waiting_since = never;  // for the peer to confirm more
  };

  const Outgoing& outgoing(Topic topic) const { return outgoing_[static_cast<std::size_t>(topic)]; }
  Datagram next_datagram(bool wants_reply);
  void take_confirmations(const Datagram::Header& header);
  void send_pieces(std::size_t topic, const std::function<void(const Datagram&)>& transmit);

  Datagram::Header own_;
  double first_retry_;
  bool owes_reply_ = false;
  std::uint64_t highest_sequence_ = 0;
  std::uint64_t seen_ = 0;  // bit n is set if the datagram n before the highest has come
  std::array<Outgoing, topic_count> outgoing_;
  std::array<std::string, topic_count> incoming_;
};

}  // namespace rankbar::detail
