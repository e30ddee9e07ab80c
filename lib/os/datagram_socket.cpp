#include "os/datagram_socket.hpp"

#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include "os/process.hpp"

namespace rankbar::detail {
namespace {

sockaddr* raw(SocketAddress& address) { return reinterpret_cast<sockaddr*>(&address.storage); }
const sockaddr* raw(const SocketAddress& address) {
  return reinterpret_cast<const sockaddr*>(&address.storage);
}

File new_socket(sa_family_t family) {
  return File(socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

bool send_from(const File& file, const SocketAddress& peer, std::string_view bytes) {
  return sendto(file.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL, raw(peer),
                peer.size) >= 0;
}

}  // namespace

SocketAddress SocketAddress::local(std::string_view name) {
  SocketAddress address;
  address.storage.sin6_family = AF_UNIX;
  constexpr std::size_t start = sizeof(sa_family_t) + 1;  // an abstract name follows a zero
  const std::size_t length =
      name.copy(reinterpret_cast<char*>(&address.storage) + start, sizeof address.storage - start);
  address.size = static_cast<socklen_t>(start + length);
  return address;
}

SocketAddress SocketAddress::with_port(std::uint16_t port) const {
  SocketAddress address = *this;
  address.storage.sin6_port = htons(port);  // IPv4 has its port in the same place
  return address;
}

std::string_view SocketAddress::host() const {
  const auto* bytes = reinterpret_cast<const char*>(&storage);
  if (family() == AF_INET) return {bytes + offsetof(sockaddr_in, sin_addr), sizeof(in_addr)};
  return {bytes + offsetof(sockaddr_in6, sin6_addr), is_local() ? 0 : sizeof(in6_addr)};
}

std::vector<SocketAddress> network_addresses() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owned(first, freeifaddrs);
  std::vector<SocketAddress> addresses;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
      continue;
    const sa_family_t family = each->ifa_addr->sa_family;
    if (family != AF_INET && family != AF_INET6) continue;
    SocketAddress address{.size = family == AF_INET ? socklen_t{sizeof(sockaddr_in)}
                                                    : socklen_t{sizeof(sockaddr_in6)}};
    std::memcpy(&address.storage, each->ifa_addr, address.size);
    // A link-local address means nothing without this host's number for the interface.
    if (family == AF_INET || address.storage.sin6_scope_id == 0) addresses.push_back(address);
  }
  std::ranges::stable_sort(addresses, {}, &SocketAddress::family);
  return addresses;
}

std::string network_namespace_id() try {
  return File::open("/proc/sys/kernel/random/boot_id", O_RDONLY).read(64) +
         std::filesystem::read_symlink("/proc/self/ns/net").native();
} catch (const std::system_error&) {
  return host_name();
}

std::optional<DatagramSocket> DatagramSocket::bound_to(const SocketAddress& address) {
  DatagramSocket made(new_socket(address.family()), address);
  const int descriptor = made.descriptor();
  constexpr int buffer_bytes = 4 << 20;  // the kernel lowers it to its own limit
  setsockopt(descriptor, SOL_SOCKET, SO_RCVBUF, &buffer_bytes, sizeof buffer_bytes);
  if (bind(descriptor, raw(address), address.size) != 0 ||
      getsockname(descriptor, raw(made.address_), &made.address_.size) != 0)
    return std::nullopt;
  return made;
}

std::optional<DatagramSocket> DatagramSocket::connected_to(const SocketAddress& peer) {
  DatagramSocket made(new_socket(peer.family()), peer);
  // A Unix socket needs a name to get replies, which the kernel picks if it is given only the
  // family. It stays unconnected, because a reply may come from a new socket: see `send_to`.
  const int error = peer.is_local() ? bind(made.descriptor(), raw(peer), sizeof(sa_family_t))
                                    : connect(made.descriptor(), raw(peer), peer.size);
  return error == 0 ? std::optional(std::move(made)) : std::nullopt;
}

void DatagramSocket::note_error() {
  if (errno == ECONNREFUSED || errno == EPIPE || errno == EBADF) is_refused_ = true;
}

void DatagramSocket::send(std::string_view bytes) {
  if (!send_from(file_, address_, bytes)) note_error();
}

void DatagramSocket::send_to(const SocketAddress& peer, std::string_view bytes) const {
  // What frozen peers have not read counts against a Unix sender's buffer, and could fill it.
  if (!send_from(file_, peer, bytes) && errno == EAGAIN && peer.is_local())
    send_from(new_socket(AF_UNIX), peer, bytes);
}

bool DatagramSocket::receive(const Receiver& receiver) {
  constexpr std::size_t batch = 16;
  std::array<std::array<char, longest>, batch> buffers;
  std::array<SocketAddress, batch> senders;
  std::array<iovec, batch> parts;
  std::array<mmsghdr, batch> messages{};
  for (std::size_t i = 0; i < batch; ++i) {
    parts[i] = {buffers[i].data(), longest};
    msghdr& header = messages[i].msg_hdr;
    header.msg_name = &senders[i].storage;
    header.msg_namelen = sizeof senders[i].storage;
    header.msg_iov = &parts[i];
    header.msg_iovlen = 1;
  }
  const int count = recvmmsg(descriptor(), messages.data(), batch, 0, nullptr);
  if (count < 0) note_error();
  for (std::size_t i = 0; std::cmp_less(i, count); ++i) {
    senders[i].size = std::min<socklen_t>(messages[i].msg_hdr.msg_namelen, sizeof(sockaddr_in6));
    receiver({buffers[i].data(), messages[i].msg_len}, senders[i]);
  }
  return count == batch;
}

void DatagramSocket::shut_down() const { shutdown(descriptor(), SHUT_RDWR); }

}  // namespace rankbar::detail
