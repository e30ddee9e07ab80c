#include "os/local_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

namespace rankbar::detail {
namespace {

template <class Call>
File socket_after(Call call, const std::string& name) {
  sockaddr_un address{AF_UNIX, {}};
  // An abstract name starts with a zero.
  (std::to_string(geteuid()) + "-" + name).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  File made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval longest_wait{0, 100'000};  // for room among those that wait to be accepted
  setsockopt(made.descriptor(), SOL_SOCKET, SO_SNDTIMEO, &longest_wait, sizeof longest_wait);
  if (call(made.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return {};
  const timeval for_ever{};
  setsockopt(made.descriptor(), SOL_SOCKET, SO_SNDTIMEO, &for_ever, sizeof for_ever);
  return made;
}

File if_peer_is_this_user(File connected) {
  ucred peer{};
  socklen_t size = sizeof peer;
  const bool is_known =
      getsockopt(connected.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
  return is_known && peer.uid == geteuid() ? std::move(connected) : File();
}

}  // namespace

File listen_locally(const std::string& name) {
  File bound = socket_after(bind, name);
  return listen(bound.descriptor(), SOMAXCONN) == 0 ? std::move(bound) : File();
}

File connect_locally(const std::string& name) {
  return if_peer_is_this_user(socket_after(connect, name));
}

File accept_locally(const File& listener) {
  return if_peer_is_this_user(File(accept4(listener.descriptor(), nullptr, nullptr, SOCK_CLOEXEC)));
}

SocketPair::SocketPair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno();
  one = File(ends[0]);
  other = File(ends[1]);
}

}  // namespace rankbar::detail
