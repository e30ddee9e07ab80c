#include "system/socket.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <memory>
#include <mutex>
#include <system_error>

namespace rankbar::detail {
namespace {

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

/// A child that was forked during a lookup would inherit the resolver's locks, held for good.
constinit std::mutex lookup_mutex;

Addresses look_up(const std::string& host, int port) {
  const auto unlock = [] { lookup_mutex.unlock(); };
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { lookup_mutex.lock(); }, unlock, unlock);
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  wanted.ai_flags = AI_NUMERICSERV;
  addrinfo* found = nullptr;
  const std::lock_guard lock(lookup_mutex);
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found) != 0)
    throw std::system_error(EHOSTUNREACH, std::generic_category());
  return {found, freeaddrinfo};
}

[[noreturn]] void socket_failed(int error) {
  throw std::system_error(error == EPIPE ? ECONNRESET : error, std::generic_category());
}

}  // namespace

Socket::Socket(const std::string& host, int port, double patience)
    : patience_ms_(static_cast<int>(1000 * patience)) {
  const Addresses addresses = look_up(host, port);
  for (const addrinfo* address = addresses.get();; address = address->ai_next) {
    try {
      file_ = File(socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
      const int descriptor = file_.descriptor();
      if (connect(descriptor, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)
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
      if (address->ai_next == nullptr) throw;
    }
  }
}

void Socket::wait_until(short ready) const {
  pollfd wanted{file_.descriptor(), ready, 0};
  if (poll(&wanted, 1, patience_ms_) == 0) socket_failed(ETIMEDOUT);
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
