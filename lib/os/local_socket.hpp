#pragma once

// Sockets between one user's processes on one host. Their names are in no file system, and go when
// their process does.

#include <string>

#include "os/file.hpp"

namespace rankbar::detail {

/// None if the name is taken.
File listen_locally(const std::string& name);
/// None unless a process of this user listens there.
File connect_locally(const std::string& name);
/// None if the caller is another user's.
File accept_locally(const File& listener);

/// Two connected sockets.
struct SocketPair {
  /// Throws std::system_error.
  SocketPair();
  File one;
  File other;
};

}  // namespace rankbar::detail
