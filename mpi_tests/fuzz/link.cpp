// libFuzzer's target for all that the link decodes. It signs its input itself, since no input would
// get past the keyed hash otherwise.

#include <cstdint>
#include <stdexcept>

#include "control/requests.hpp"
#include "link/connection.hpp"
#include "link/invitation.hpp"
#include "record/bytes.hpp"
#include "record/update.hpp"

namespace rankbar::detail {
namespace {

template <class Decode>
void try_to(Decode decode, std::string_view bytes) try {
  decode(bytes);
} catch (const std::runtime_error&) {
  return;  // the only way in which a decoder may refuse its input
}

void decode_message(std::string_view bytes) {
  try_to(decode_update, bytes);
  try_to(decode_invitation, with_header("rankbar invitation\n", bytes));
  try_to(decode_question, with_header("rankbar request\n", bytes));
  try_to(decode_answer, with_header("rankbar answer\n", bytes));
}

/// The input is a series of datagrams, each of them a header, a length and a piece.
void converse(std::string_view input) {
  const LinkKey key{};
  if (verify(input, key)) __builtin_trap();
  Connection connection({}, 0.03);
  connection.send(Topic::update, std::string(3000, 'x'), Delivery::confirmed);
  double now = 0;
  for (ByteReader in{input}; !in.rest.empty(); now += 0.02) {
    const std::string bytes =
        sign({in.take<Datagram::Header>(), in.take(in.take<std::uint8_t>())}, key);
    const std::optional<Datagram> datagram = verify(bytes, key);
    if (!datagram || !connection.is_new(*datagram)) continue;
    if (connection.is_new(*datagram)) __builtin_trap();
    if (const auto message = connection.accept(*datagram)) decode_message(*message);
    connection.flush(now, [&](const Datagram& reply) {
      if (!verify(sign(reply, key), key)) __builtin_trap();
    });
  }
}

}  // namespace
}  // namespace rankbar::detail

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer sets the name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  rankbar::detail::decode_message(input);
  rankbar::detail::try_to(rankbar::detail::converse, input);
  return 0;
}
