// Sockets for datagrams: UDP between hosts, and Unix sockets, which are no network ports, within
// one. No call waits.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "os/file.hpp"

namespace rankbar::detail {

/// An IPv4 or IPv6 address with its port, or a short abstract name of a Unix socket.
struct SocketAddress {
  /// `name` is in no file system, and is cut to 25 bytes.
  static SocketAddress local(std::string_view name);

  sa_family_t family() const { return storage.sin6_family; }
  bool is_local() const { return family() == AF_UNIX; }
  SocketAddress with_port(std::uint16_t port) const;
  /// The same for all ports of one IP address. Empty for a Unix socket.
  std::string_view host() const;

  sockaddr_in6 storage{};  // the largest of the three
  socklen_t size = 0;
};

/// The addresses at which other hosts may reach this one, those of IPv4 first.
std::vector<SocketAddress> network_addresses();

/// The same for processes that can reach each other's Unix sockets, and for no others.
std::string network_namespace_id();

class DatagramSocket {
 public:
  /// The longest datagram that can be received. With its headers it fits an Ethernet frame, also in
  /// a tunnel.
  static constexpr std::size_t longest = 1360;

  /// Receives from anyone. Nothing if the address cannot be had. Port 0 stands for any free port.
  static std::optional<DatagramSocket> bound_to(const SocketAddress& address);
  /// For `send` and `receive` with that peer. Over UDP the kernel drops what others send to it.
  static std::optional<DatagramSocket> connected_to(const SocketAddress& peer);

  /// The address that it is bound to, or that of its peer.
  const SocketAddress& address() const { return address_; }
  int descriptor() const { return file_.descriptor(); }

  // A datagram that cannot be sent is lost, as any may be.
  void send(std::string_view bytes);
  void send_to(const SocketAddress& peer, std::string_view bytes) const;

  using Receiver = std::function<void(std::string_view bytes, const SocketAddress& from)>;
  /// Passes on one batch of the datagrams that have come. Returns whether more may be waiting.
  bool receive(const Receiver& receiver);

  /// Whether the peer's host has said, since the last call, that nothing listens at the address, or
  /// the program has closed this socket.
  bool take_refusal() { return std::exchange(is_refused_, false); }

  /// Ends any poll(). A Unix socket then refuses datagrams, even if a forked child holds it too.
  void shut_down() const;

 private:
  DatagramSocket(File file, const SocketAddress& address)
      : file_(std::move(file)), address_(address) {}
  void note_error();

  File file_;
  SocketAddress address_;
  bool is_refused_ = false;
};

}  // namespace rankbar::detail
