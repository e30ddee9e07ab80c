#include "link/invitation.hpp"

#include "record/bytes.hpp"

namespace rankbar::detail {
namespace {

constexpr std::string_view invitation_magic = "rankbar invitation\n";

}  // namespace

std::string encode(const Invitation& invitation) {
  ByteWriter out;
  out.put(invitation.key).put(invitation.ranks).put(invitation.pid).put_text(invitation.host);
  for (const SocketAddress& address : invitation.addresses) out.put(address);
  return with_header(invitation_magic, out.bytes);
}

Invitation decode_invitation(std::string_view bytes) {
  ByteReader in = after_header(invitation_magic, bytes);
  Invitation invitation{in.take<LinkKey>(), in.take<int>(), in.take<int>(), in.take_text(), {}};
  while (!in.rest.empty()) {
    const SocketAddress& address = invitation.addresses.emplace_back(in.take<SocketAddress>());
    if (address.size > sizeof address.storage || invitation.addresses.size() > most_addresses)
      throw std::runtime_error("is damaged");
  }
  return invitation;
}

}  // namespace rankbar::detail
