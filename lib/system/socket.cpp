#include "system/socket.hpp"

#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <optional>
#include <sstream>
#include <system_error>

namespace rankbar::detail {
namespace {

union Address {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

std::optional<Address> parse_address(const std::string& text, int port) {
  const auto network_port = htons(static_cast<std::uint16_t>(port));
  if (in_addr v4{}; inet_pton(AF_INET, text.c_str(), &v4) == 1) {
    return Address{.v4 = {AF_INET, network_port, v4, {}}};
  }
  const std::size_t percent = std::min(text.find('%'), text.size());
  in6_addr v6{};
  if (inet_pton(AF_INET6, text.substr(0, percent).c_str(), &v6) != 1) return std::nullopt;
  const unsigned scope = percent < text.size() ? if_nametoindex(&text[percent + 1]) : 0;
  return Address{.v6 = {AF_INET6, network_port, 0, v6, scope}};
}

/// Resolves host names in a separate process. If this process did it, a child that the application
/// forked during the lookup could inherit the resolver's locks, held for ever.
std::vector<Address> look_up(const std::string& host, int port, const Strings& environment) {
  constexpr double lookup_timeout = 30;
  if (const auto address = parse_address(host, port)) return {*address};
  std::istringstream lines(
      output_of({"getent", "ahosts", "--", host}, environment, lookup_timeout).value_or(""));
  std::vector<Address> addresses;
  for (std::string text, kind, rest; lines >> text >> kind && std::getline(lines, rest);) {
    const auto address = parse_address(text, port);
    if (address && kind == "STREAM") addresses.push_back(*address);
  }
  if (addresses.empty()) throw std::system_error(EHOSTUNREACH, std::generic_category());
  return addresses;
}

[[noreturn]] void socket_failed(int error) {
  throw std::system_error(error == EPIPE ? ECONNRESET : error, std::generic_category());
}

}  // namespace

Socket::Socket(const std::string& host, int port, double timeout, const Strings& environment)
    : timeout_ms_(static_cast<int>(1000 * timeout)) {
  const std::vector<Address> addresses = look_up(host, port, environment);
  for (const Address& address : addresses) {
    try {
      file_ = File(socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
      const int descriptor = file_.descriptor();
      if (connect(descriptor, &address.any, sizeof address) != 0 && errno != EINPROGRESS)
        socket_failed(errno);
      wait_until(POLLOUT);
      int error = 0;
      socklen_t size = sizeof error;
      getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &error, &size);
      if (error != 0) socket_failed(error);
      const int yes = 1;
      setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
      return;
    } catch (const std::system_error&) {
      if (&address == &addresses.back()) throw;
    }
  }
}

void Socket::wait_until(short ready) const {
  pollfd wanted{file_.descriptor(), ready, 0};
  if (wanted.fd < 0) socket_failed(EBADF);
  if (poll(&wanted, 1, timeout_ms_) == 0) socket_failed(ETIMEDOUT);
}

void Socket::send(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(file_.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(sent));
    } else if (errno == EAGAIN) {
      wait_until(POLLOUT);
    } else {
      socket_failed(errno);
    }
  }
}

std::string Socket::receive(std::size_t size) {
  while (received_.size() - taken_ < size) {
    received_.erase(0, std::exchange(taken_, 0));
    wait_until(POLLIN);
    std::array<char, 32768> chunk;
    const ssize_t got = recv(file_.descriptor(), chunk.data(), chunk.size(), 0);
    if (got > 0) received_.append(chunk.data(), static_cast<std::size_t>(got));
    if (got == 0) socket_failed(ECONNRESET);
    if (got < 0 && errno != EAGAIN) socket_failed(errno);
  }
  return received_.substr(std::exchange(taken_, taken_ + size), size);
}

}  // namespace rankbar::detail
