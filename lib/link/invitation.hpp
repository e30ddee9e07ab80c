#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "link/datagram.hpp"

namespace rankbar::detail {

/// All that a rank needs to reach rank 0. It holds the key, so it must stay private.
struct Invitation {
  LinkKey key{};
  int ranks = 0;
  int pid = 0;
  std::string host;
  std::vector<SocketAddress> addresses;  // the first is the Unix socket's
};

/// Of rank 0's host. Each takes a descriptor.
inline constexpr std::size_t most_addresses = 12;

std::string encode(const Invitation& invitation);
/// Throws std::runtime_error, whose message completes a sentence about "it".
Invitation decode_invitation(std::string_view bytes);

}  // namespace rankbar::detail
