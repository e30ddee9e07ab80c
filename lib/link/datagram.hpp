// What travels on the link: a header, a piece of a message, and a keyed hash of both.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "os/datagram_socket.hpp"

namespace rankbar::detail {

/// One message on each topic is under way at a time, in each direction.
enum class Topic : std::uint8_t { update, question, stop, abort };
inline constexpr std::size_t topic_count = 4;

/// A run's secret. It is never sent on the link.
using LinkKey = std::array<unsigned char, 16>;

struct Datagram {
  enum class Kind : std::uint8_t {
    from_rank,
    from_rank_0,
    refusal,  // another process is this rank already
    farewell  // rank 0 has ended
  };
  /// How far a message has come. Messages are numbered from 1 on each topic.
  struct Position {
    std::uint32_t message = 0;
    std::uint32_t offset = 0;
  };
  struct Header {
    // The rank at the other end of rank 0's connection, and a random number for its process.
    std::uint64_t session = 0;
    std::int32_t rank = 0;
    Kind kind = Kind::from_rank;
    Topic topic = Topic::update;
    std::uint8_t wants_reply = 0;
    std::uint8_t lacks_thread = 0;  // the rank answers only while its program counts
    std::uint64_t sequence = 0;     // rises with each datagram of a sender
    Position piece = {};            // of message 0 if there is none
    std::uint64_t message_size = 0;
    std::array<Position, topic_count> received = {};  // by the sender of this datagram
  } header;
  std::string_view piece;
};

inline constexpr std::size_t hash_bytes = 16;
inline constexpr std::size_t longest_piece =
    DatagramSocket::longest - sizeof(Datagram::Header) - hash_bytes;
/// Enough for the update of a rank that has reached every limit.
inline constexpr std::size_t longest_message = std::size_t{32} << 20;

std::string sign(const Datagram& datagram, const LinkKey& key);

/// Nothing unless the bytes were signed with the key, and are well formed. The piece is a view of
/// `bytes`.
std::optional<Datagram> verify(std::string_view bytes, const LinkKey& key);

}  // namespace rankbar::detail
