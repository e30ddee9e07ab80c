#include "link/connection.hpp"

#include <algorithm>
#include <utility>

namespace rankbar::detail {

void Connection::send(Topic topic, std::string message, Delivery delivery) {
  Outgoing& out = outgoing_[static_cast<std::size_t>(topic)];
  const bool wants_confirmation = delivery == Delivery::confirmed || message.size() > longest_piece;
  out = {.bytes = std::move(message),
         .confirmed = {out.confirmed.message + 1, 0},
         .is_unconfirmed = true,
         .wants_confirmation = wants_confirmation,
         .send_at = 0,
         // A peer that has not confirmed the last message is no quicker with this one.
         .waiting_since = out.wants_confirmation ? out.waiting_since : never};
}

Datagram Connection::next_datagram(bool wants_reply) {
  ++own_.sequence;
  owes_reply_ = false;  // every datagram says what has been received
  Datagram datagram{own_, {}};
  datagram.header.wants_reply = wants_reply ? 1 : 0;
  return datagram;
}

bool Connection::is_new(const Datagram& datagram) {
  constexpr std::uint64_t window = 64;  // a datagram that more have overtaken counts as lost
  const std::uint64_t sequence = datagram.header.sequence;
  if (sequence > highest_sequence_) {
    const std::uint64_t ahead = sequence - std::exchange(highest_sequence_, sequence);
    seen_ = ahead < window ? seen_ << ahead : 0;
  }
  const std::uint64_t behind = highest_sequence_ - sequence;
  if (behind >= window || (seen_ >> behind & 1) != 0) return false;
  seen_ |= std::uint64_t{1} << behind;
  return true;
}

void Connection::take_confirmations(const Datagram::Header& header) {
  for (std::size_t topic = 0; topic < topic_count; ++topic) {
    Outgoing& out = outgoing_[topic];
    const Datagram::Position& peers = header.received[topic];
    if (!out.is_unconfirmed || peers.message != out.confirmed.message ||
        peers.offset <= out.confirmed.offset)
      continue;
    out.confirmed = peers;
    out.is_unconfirmed = peers.offset < out.bytes.size();
    out.send_at = out.is_unconfirmed ? 0 : never;
    out.waiting_since = never;
    if (!out.is_unconfirmed) std::string().swap(out.bytes);
  }
}

std::optional<std::string> Connection::accept(const Datagram& datagram) {
  const Datagram::Header& header = datagram.header;
  take_confirmations(header);
  owes_reply_ = owes_reply_ || header.wants_reply != 0;

  Datagram::Position& received = own_.received[static_cast<std::size_t>(header.topic)];
  std::string& bytes = incoming_[static_cast<std::size_t>(header.topic)];
  if (header.piece.message > received.message) {
    received = {header.piece.message, 0};
    bytes.clear();
  }
  // Only the next piece is taken. The peer sends all that follows a lost one again.
  if (datagram.piece.empty() || header.piece.message != received.message ||
      header.piece.offset != received.offset)
    return std::nullopt;
  bytes += datagram.piece;
  received.offset += static_cast<std::uint32_t>(datagram.piece.size());
  if (received.offset < header.message_size) return std::nullopt;
  return std::exchange(bytes, {});
}

void Connection::send_pieces(std::size_t topic,
                             const std::function<void(const Datagram&)>& transmit) {
  constexpr std::size_t pieces_at_once = 8;  // a Unix socket may hold no more than 10
  const Outgoing& out = outgoing_[topic];
  std::size_t offset = out.confirmed.offset;
  const std::size_t end = std::min(out.bytes.size(), offset + pieces_at_once * longest_piece);
  for (; offset < end; offset += longest_piece) {
    Datagram datagram = next_datagram(out.wants_confirmation && offset + longest_piece >= end);
    datagram.header.topic = static_cast<Topic>(topic);
    datagram.header.piece = {out.confirmed.message, static_cast<std::uint32_t>(offset)};
    datagram.header.message_size = out.bytes.size();
    datagram.piece = std::string_view(out.bytes).substr(offset, longest_piece);
    transmit(datagram);
  }
}

double Connection::flush(double now, const std::function<void(const Datagram&)>& transmit) {
  constexpr double longest_retry = 2;
  double next = never;
  for (std::size_t topic = 0; topic < topic_count; ++topic) {
    Outgoing& out = outgoing_[topic];
    if (now >= out.send_at) {
      send_pieces(topic, transmit);
      out.waiting_since = std::min(out.waiting_since, now);
      const double retry =
          std::max(first_retry_, std::min((now - out.waiting_since) / 8, longest_retry));
      out.send_at = out.wants_confirmation ? now + retry : never;
    }
    next = std::min(next, out.send_at);
  }
  if (owes_reply_) transmit(next_datagram(false));
  return next;
}

}  // namespace rankbar::detail
